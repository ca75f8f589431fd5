# tf-distributed on a 16-chip v6e slice of GKE. The image must hold a TensorFlow for TPUs, and libtpu.
mode: tpu
image:
  repository: us-docker.pkg.dev/my-project/ml/tensorflow-tpu
  tag: "1"
tpu:
  slice:
    accelerator: tpu-v6e-slice
    topology: 4x4
storage:
  enabled: false
env:
  RUN_DIR: gs://my-bucket/train
capture:
  logdir: gs://my-bucket/profiles
