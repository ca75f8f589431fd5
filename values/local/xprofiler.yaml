# xprofiler on the embedded cluster, showing the storage of the tf-distributed release `train`.
logdir: pvc://train-shared
image: {repository: localhost/viewer, tag: dev, pullPolicy: Never}
resources:
  requests: {cpu: 50m, memory: 256Mi, ephemeral-storage: 1Gi}
gateway:
  image: {repository: localhost/nginx, tag: dev, pullPolicy: Never}
  resources:
    requests: {cpu: 10m}
s3:
  image: {repository: localhost/rclone, tag: dev, pullPolicy: Never}
proxy:
  image: {repository: localhost/standins, tag: dev, digest: "", pullPolicy: Never}
  resources:
    requests: {cpu: 10m}
hooks:
  image: {repository: localhost/hooks, tag: dev, pullPolicy: Never}
  resources:
    requests: {cpu: 10m}
