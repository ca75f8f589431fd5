# The source of values.schema.json and of the table in README.md: run `make generate` after a change.

global:
  # -- A registry to pull every image from, in place of the one in its `repository`.
  imageRegistry: ""
# -- Secrets for pulling images, as `[{name: my-secret}]`.
imagePullSecrets: []
# -- Replaces the chart's name in labels and in the full name.
nameOverride: ""
# -- Replaces the full name, which is `<release>-xprofiler`, or the release's name if that holds `xprofiler`.
fullnameOverride: ""

# -- Where the profiles are: `gs://bucket/path`, `s3://bucket/path`, `pvc://claim/path`, or an absolute path
# under one of `volumeMounts`. Required.
logdir: ""
credentials:
  # -- A Secret with a key for the bucket. Workload Identity and IRSA need none: see `serviceAccount.annotations`.
  secretName: ""
  # -- The file in that Secret. The default is `key.json` for `gs://`, and `credentials` for `s3://`.
  key: ""
s3:
  # -- The server's URL, if it is not Amazon's.
  endpoint: ""
  # -- The bucket's region.
  region: ""
  image:
    # -- rclone, which mirrors the profiles into each viewer pod, since XProf cannot read S3.
    repository: rclone/rclone
    # -- Its tag.
    tag: "1.73.3"
    # -- Its digest, which wins over the tag.
    digest: ""
    # @schema enum: [Always, IfNotPresent, Never]
    # -- Its pull policy.
    pullPolicy: IfNotPresent
# -- How often to look for new scalars, for sessions to pre-warm, and for files to mirror. 0 looks once, at the start.
pollSeconds: 10
preflight:
  # -- Check the logdir's claim or bucket at an install or upgrade, and fail with the cause.
  enabled: true

image:
  # -- The viewer: an image with TensorBoard and the profile plugin. images/viewer builds a small one.
  repository: us-central1-docker.pkg.dev/deeplearning-images/reproducibility/xprofiler
  # -- Its tag.
  tag: "tb-plugin-2.21.1"
  # -- Its digest, which wins over the tag.
  digest: ""
  # @schema enum: [Always, IfNotPresent, Never]
  # -- Its pull policy.
  pullPolicy: IfNotPresent

# -- Viewer pods, when autoscaling is off.
replicaCount: 1
autoscaling:
  # -- Scale the viewer on CPU use.
  enabled: true
  # @schema minimum: 1
  # -- The fewest viewer pods.
  minReplicas: 1
  # @schema minimum: 1
  # -- The most viewer pods.
  maxReplicas: 36
  # @schema minimum: 1
  # -- CPU use to aim for, as a share of the request.
  targetCPUUtilizationPercentage: 60

# -- Resources of the viewer. A conversion needs 25 to 36 times the profile's size in memory, and those that do not
# fit under the limit together take turns.
resources:
  requests:
    cpu: 500m
    memory: 1Gi
  limits:
    memory: 4Gi
# @schema type: [object, array]
# -- Variables for the viewer and for what reads its storage, as a map or as a Kubernetes list.
env: {}
# -- More volumes for the viewer's pods.
volumes: []
# -- More mounts for the viewer.
volumeMounts: []
# -- Annotations of the viewer's pods.
podAnnotations: {}
# -- Labels of the viewer's pods.
podLabels: {}
# -- Node labels that every pod requires.
nodeSelector: {}
# -- Tolerations of every pod.
tolerations: []
# -- Affinity of the viewer's pods.
affinity: {}

gateway:
  # -- Put nginx before the viewers. It caches, merges equal requests, and asks for the password.
  enabled: true
  # @schema minimum: 1
  # -- Its pods. Each has a cache of its own.
  replicaCount: 1
  # @schema minimum: 1
  # -- The most disk that the cache takes in each pod, in MiB.
  cacheMiB: 2048
  image:
    # -- nginx, 1.27.3 or later.
    repository: nginx
    # -- Its tag.
    tag: "1.30.0-alpine"
    # -- Its digest, which wins over the tag.
    digest: ""
    # @schema enum: [Always, IfNotPresent, Never]
    # -- Its pull policy.
    pullPolicy: IfNotPresent
  # -- Resources of nginx.
  resources:
    requests:
      cpu: 50m
      memory: 64Mi
    limits:
      memory: 512Mi
prewarm:
  # -- Convert new sessions into the gateway's cache before anyone asks. This takes one more pod like a viewer's.
  enabled: true
  # @schema minimum: 1
  # -- How many of the newest sessions to keep warm.
  sessions: 10

service:
  # @schema enum: [ClusterIP, NodePort, LoadBalancer]
  # -- The type of the Service that people open.
  type: ClusterIP
  # @schema {minimum: 1, maximum: 65535}
  # -- Its port.
  port: 80
  # -- Its annotations.
  annotations: {}
  # -- Address ranges that a load balancer admits.
  loadBalancerSourceRanges: []

# -- Serve the viewer under this path, such as `/profiles`.
pathPrefix: ""
# -- Allow the page's Capture Profile button. Whoever can open the page can then make the viewer dial any address.
captureFromPage: false

networkPolicy:
  # -- Let nothing but the gateway reach the viewers.
  enabled: true
  # -- Who may reach the Service besides the release's own pods, as NetworkPolicy peers. If this is empty: nobody,
  # or everybody once an Ingress, a route, a load balancer or a proxy on the node's network has to.
  from: []
podDisruptionBudget:
  # -- Let a node drain take only one viewer, and one gateway, at a time.
  enabled: true

auth:
  # -- A Secret whose key `auth` is an htpasswd file. The gateway then asks everyone for a password.
  secretName: ""
  # -- State that something in front of the Ingress, route or load balancer authenticates people.
  external: false

ingress:
  # -- Create an Ingress. It needs `auth`.
  enabled: false
  # -- Its class.
  className: ""
  # -- Its annotations.
  annotations: {}
  # -- Its hosts, as `[{host: profiles.example.com}]`. Without `paths`, a host serves `pathPrefix`.
  hosts: []
  # -- Its TLS settings, as `[{secretName: my-tls, hosts: [profiles.example.com]}]`.
  tls: []

httpRoute:
  # -- Create a Gateway API HTTPRoute. It needs `auth`.
  enabled: false
  # -- Its annotations.
  annotations: {}
  # -- The Gateways to attach to. TLS ends there, so name an HTTPS listener with `sectionName`.
  parentRefs: []
  # -- Its hostnames.
  hostnames: []
  # @schema maximum: 99999
  # -- How long a page may take. 0 leaves it to the Gateway, for those that take no timeout from a route.
  timeoutSeconds: 600

# -- For a ReadWriteOnce claim: keep every pod that mounts it on the node where it is in use.
followClaim: false

proxy:
  # -- Serve the viewer through Google's inverting proxy.
  enabled: false
  # -- The region whose proxy to use, such as `us-central1`.
  region: ""
  # -- The list of Google's proxies.
  configUrl: https://storage.googleapis.com/dl-platform-public-configs/proxy-agent-config.json
  # @schema enum: [request-endpoint, request-service-account-endpoint]
  # -- How to register. The first ties the URL to a node, the second to a service account.
  endpoint: request-endpoint
  # -- Run the agent on the node's network, as Google's CLI does. This needs the `privileged` Pod Security level.
  hostNetwork: false
  # @schema minimum: 1
  # -- How long a page may take.
  timeoutSeconds: 600
  image:
    # -- Google's forwarding agent.
    repository: gcr.io/inverting-proxy/agent
    # -- Its tag.
    tag: ""
    # -- Its digest, which wins over the tag.
    digest: sha256:432f609b1e98793723807f62a0a5b900deec491322a73330a9c844210fe70385
    # @schema enum: [Always, IfNotPresent, Never]
    # -- Its pull policy.
    pullPolicy: IfNotPresent
  # -- Resources of the agent.
  resources:
    requests:
      cpu: 50m
      memory: 64Mi
    limits:
      memory: 512Mi
  # @schema type: [object, array]
  # -- Variables for the agent.
  env: {}
  # -- A zone, such as `us-central1-a`. If set, the Service gets the labels that `xprofiler list --gke` looks for.
  cliZone: ""

readyCheck:
  # -- After an install or upgrade, wait for the viewer and print its URL, or fail with the reason.
  enabled: true
  # @schema minimum: 1
  # -- How long to wait. Keep it under Helm's `--timeout`.
  timeoutSeconds: 270

hooks:
  image:
    # -- The image for the chart's own Python. On this default, a hook that needs libraries installs them
    # when it starts; an image built from images/hooks has them.
    repository: python
    # -- Its tag.
    tag: "3.11.13-slim-bookworm"
    # -- Its digest, which wins over the tag.
    digest: ""
    # @schema enum: [Always, IfNotPresent, Never]
    # -- Its pull policy.
    pullPolicy: IfNotPresent
  # @schema type: [object, array]
  # -- Variables for the hooks, such as `PIP_INDEX_URL` or `HTTPS_PROXY`.
  env: {}
  # -- Resources of each hook and sidecar container.
  resources:
    requests:
      cpu: 50m
      memory: 128Mi
    limits:
      memory: 512Mi

serviceAccount:
  # -- Create a ServiceAccount.
  create: true
  # -- Its name. The default is the release's full name, or `default` if none is created.
  name: ""
  # -- Its annotations, for Workload Identity or IRSA.
  annotations: {}
  # -- Mount its token. Workload Identity and IRSA do not need that.
  automount: false

# -- Security settings of every pod. They pass the `restricted` Pod Security level.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 1000
  runAsGroup: 1000
  seccompProfile:
    type: RuntimeDefault
# -- Security settings of every container.
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
