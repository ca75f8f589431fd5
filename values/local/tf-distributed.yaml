# tf-distributed on the embedded cluster: its images, and requests that let several runs share two cores.
image: {repository: localhost/tensorflow, tag: dev, pullPolicy: Never}
resources:
  requests: {cpu: 20m, memory: 256Mi}
hooks:
  image: {repository: localhost/hooks, tag: dev, pullPolicy: Never}
  resources:
    requests: {cpu: 10m}
capture:
  resources:
    requests: {cpu: 20m, memory: 256Mi}
