# xprofiler on the embedded cluster, showing the storage of the tf-distributed release `train`.
logdir: pvc://train-shared
image: {repository: localhost/viewer, tag: dev, pullPolicy: Never}
resources:
  requests: {cpu: 50m, memory: 256Mi}
hooks:
  image: {repository: localhost/hooks, tag: dev, pullPolicy: Never}
  resources:
    requests: {cpu: 10m}
