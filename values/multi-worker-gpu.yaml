# tf-distributed on four GPU nodes of GKE, sharing a Filestore volume. Add --set-file script=train.py.
image:
  tag: "2.22.0-gpu"
worker:
  replicas: 4
  resources:
    requests: {cpu: "6", memory: 24Gi}
    limits: {nvidia.com/gpu: 1}
  nodeSelector:
    cloud.google.com/gke-accelerator: nvidia-l4
shmSize: 8Gi
storage:
  accessMode: ReadWriteMany
  storageClassName: standard-rwx
  size: 1Ti
run:
  stopGraceSeconds: 60 # long enough to write a checkpoint
