# The defaults of xprofiler 1.1.0, which `helm upgrade --reuse-values` puts in the place of today's.
global:
  imageRegistry: ''
imagePullSecrets: []
nameOverride: ''
fullnameOverride: ''
logdir: ''
credentials:
  secretName: ''
  key: ''
s3:
  endpoint: ''
  region: ''
  mirrorMiB: 4096
  image:
    repository: rclone/rclone
    tag: 1.73.3
    digest: ''
    pullPolicy: IfNotPresent
pollSeconds: 10
preflight:
  enabled: true
image:
  repository: us-central1-docker.pkg.dev/deeplearning-images/reproducibility/xprofiler
  tag: tb-plugin-2.21.1
  digest: ''
  pullPolicy: IfNotPresent
extraArgs: []
replicaCount: 1
autoscaling:
  enabled: true
  minReplicas: 1
  maxReplicas: 36
  targetCPUUtilizationPercentage: 60
resources:
  requests:
    cpu: 500m
    memory: 1Gi
  limits:
    memory: 4Gi
env: {}
volumes: []
volumeMounts: []
podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
gateway:
  enabled: true
  replicaCount: 1
  cacheMiB: 2048
  image:
    repository: nginx
    tag: 1.30.0-alpine
    digest: ''
    pullPolicy: IfNotPresent
  resources:
    requests:
      cpu: 50m
      memory: 64Mi
    limits:
      memory: 512Mi
prewarm:
  enabled: true
  sessions: 10
service:
  type: ClusterIP
  port: 80
  annotations: {}
  loadBalancerSourceRanges: []
pathPrefix: ''
captureFromPage: false
networkPolicy:
  enabled: true
  from: []
podDisruptionBudget:
  enabled: true
auth:
  secretName: ''
  external: false
ingress:
  enabled: false
  className: ''
  annotations: {}
  hosts: []
  tls: []
httpRoute:
  enabled: false
  annotations: {}
  parentRefs: []
  hostnames: []
  timeoutSeconds: 600
followClaim: false
proxy:
  enabled: false
  region: ''
  configUrl: https://storage.googleapis.com/dl-platform-public-configs/proxy-agent-config.json
  endpoint: request-endpoint
  hostNetwork: false
  timeoutSeconds: 600
  image:
    repository: gcr.io/inverting-proxy/agent
    tag: ''
    digest: sha256:432f609b1e98793723807f62a0a5b900deec491322a73330a9c844210fe70385
    pullPolicy: IfNotPresent
  resources:
    requests:
      cpu: 50m
      memory: 64Mi
    limits:
      memory: 512Mi
  env: {}
  cliZone: ''
readyCheck:
  enabled: true
  timeoutSeconds: 270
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
      memory: 128Mi
    limits:
      memory: 512Mi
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
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop:
    - ALL
