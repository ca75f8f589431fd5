# tf-distributed on the embedded cluster: its images, and requests that let several runs share two cores.
image: {repository: localhost/trainer, tag: dev, pullPolicy: Never}
resources:
  requests: {cpu: 20m, memory: 256Mi}
capture:
  resources:
    requests: {cpu: 20m, memory: 256Mi}
