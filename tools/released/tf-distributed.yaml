# The defaults of tf-distributed 1.1.0, which `helm upgrade --reuse-values` puts in the place of today's.
global:
  imageRegistry: ''
imagePullSecrets: []
nameOverride: ''
fullnameOverride: ''
framework: tensorflow
mode: multiWorker
image:
  repository: tensorflow/tensorflow
  tag: 2.22.0
  digest: ''
  pullPolicy: IfNotPresent
script: ''
code: ''
command: []
args: []
workingDir: ''
env: {}
envFrom: []
port: 2222
controlPort: 2221
resources:
  requests:
    cpu: 250m
    memory: 1Gi
shmSize: 1Gi
volumes: []
volumeMounts: []
podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
worker:
  replicas: 2
  command: []
  env: {}
  resources: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
chief:
  enabled: false
  command: []
  env: {}
  resources: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
ps:
  replicas: 1
  command: []
  env: {}
  resources: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
evaluator:
  enabled: false
  command: []
  env: {}
  resources: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
servers:
  legacyFlags: false
  taskServices: false
  namePrefix: ''
  loadBalancer:
    enabled: false
    allWorkers: false
    sourceRanges: []
    annotations: {}
tpu:
  name: ''
  project: ''
  zone: ''
  endpoints: []
  slice:
    accelerator: ''
    topology: ''
    chipsPerHost: 0
  coordinator:
    name: ''
    address: ''
  timeoutSeconds: 270
  apiUrl: https://tpu.googleapis.com
run:
  name: ''
  successRule: chief
  backoffLimit: 6
  healthySeconds: 3600
  startDeadlineSeconds: 1800
  stopGraceSeconds: 60
  warmRestart: true
  fastReplacement: false
  frozenSeconds: 60
  stallSeconds: 0
  progressPattern: ''
  keepLogs: true
  deadlineSeconds: 0
  suspend: false
status:
  enabled: true
scheduling:
  queue: ''
  gang: none
  schedulerName: ''
  priorityClassName: ''
istioSidecar: false
networkPolicy:
  enabled: true
  extraFrom: []
  metricsFrom: []
storage:
  enabled: true
  existingClaim: ''
  hostPath: ''
  accessMode: ReadWriteOnce
  storageClassName: ''
  size: 10Gi
setup:
  scratch:
    type: emptyDir
    size: ''
    storageClassName: ''
  credentials:
    secretName: ''
    type: google
  s3:
    endpoint: ''
    region: ''
  downloads: []
  maxUnpackedSize: 200Gi
  repositories: []
  packages: []
  bounds: {}
capture:
  enabled: true
  schedule: ''
  logdir: ''
  durationMs: 2000
  waitSeconds: 120
  resources:
    requests:
      cpu: 100m
      memory: 768Mi
hooks:
  image:
    repository: python
    tag: 3.11.13-slim-bookworm
    digest: ''
    pullPolicy: IfNotPresent
  env: {}
  resources:
    requests:
      cpu: 50m
      memory: 192Mi
rbac:
  create: true
serviceAccount:
  create: true
  name: ''
  annotations: {}
  automount: false
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 1000
  runAsGroup: 1000
  seccompProfile:
    type: RuntimeDefault
  fsGroup: 1000
  fsGroupChangePolicy: OnRootMismatch
securityContext:
  allowPrivilegeEscalation: false
  capabilities:
    drop:
    - ALL
