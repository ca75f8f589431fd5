# tf-distributed on four GPU nodes of GKE, sharing a Filestore volume. Add --set-file script=train.py.
# Not tensorflow/tensorflow:2.22.0-gpu, whose cuDNN is older than this TensorFlow needs. The extra brings the right one.
image: {repository: python, tag: 3.12-slim-bookworm}
setup:
  packages: ["tensorflow[and-cuda]==2.22.0"] # each new pod downloads some GB, which an image of your own would spare it
env:
  LD_LIBRARY_PATH: /usr/local/nvidia/lib64 # where GKE mounts the driver
worker:
  replicas: 4
  resources:
    requests: {cpu: "6", memory: 24Gi, ephemeral-storage: 16Gi} # the packages, packed and unpacked
    limits: {nvidia.com/gpu: 1}
  nodeSelector:
    cloud.google.com/gke-accelerator: nvidia-l4
shmSize: 8Gi
storage:
  accessMode: ReadWriteMany
  storageClassName: standard-rwx
  size: 1Ti
