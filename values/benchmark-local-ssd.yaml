# tf-distributed as a benchmark from values alone, with its data on GKE's local SSDs. Make the node pool with
# `--ephemeral-storage-local-ssd count=N`: the node then stripes the disks, and backs every emptyDir with them.
nodeSelector:
  cloud.google.com/gke-ephemeral-storage-local-ssd: "true"
resources:
  requests: {cpu: "4", memory: 16Gi, ephemeral-storage: 300Gi}
command: [python3, /data/benchmarks/resnet.py]
args: [--data-dir=/data/imagenet]
setup:
  scratch:
    size: 300Gi
  downloads:
    - url: gs://my-bucket/imagenet/
      path: imagenet
  repositories:
    - url: https://git.example.com/ml/benchmarks.git
      ref: main
      pythonPath: [.]
  packages:
    - tensorflow==2.21.0
  bounds:
    examples_per_second: {min: 1000}
