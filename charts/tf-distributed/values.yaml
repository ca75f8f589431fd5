# The source of values.schema.json and of the table in README.md: run `make generate` after a change.

global:
  # -- A registry to pull every image from, in place of the one in its `repository`.
  imageRegistry: ""
# -- Secrets for pulling images, as `[{name: my-secret}]`.
imagePullSecrets: []
# -- Makes the full name `<release>-<this>`.
nameOverride: ""
# -- Replaces the full name, which is the release's name.
fullnameOverride: ""

# @schema enum: [multiWorker, parameterServer, tpu, servers]
# -- The shape of the cluster.
mode: multiWorker

image:
  # -- An image with TensorFlow and `python3` (3.9 or later).
  repository: tensorflow/tensorflow
  # -- Its tag.
  tag: "2.22.0"
  # -- Its digest, which wins over the tag.
  digest: ""
  # @schema enum: [Always, IfNotPresent, Never]
  # -- Its pull policy.
  pullPolicy: IfNotPresent

# -- The text of a Python program: `--set-file script=train.py`. With neither this nor `command`, an example runs.
script: ""
# -- A command in the image, as a list. If there is a `script` too, it is at `/opt/chart/run/script.py`.
command: []
# -- Arguments for the program.
args: []
# -- The folder that the program starts in. The default is the image's.
workingDir: ""
# @schema type: [object, array]
# -- Variables for every task, as a map or as a Kubernetes list.
env: {}
# -- Secrets and ConfigMaps to take variables from.
envFrom: []
# @schema {minimum: 1, maximum: 65535}
# -- TensorFlow's gRPC port in each task.
port: 2222
# @schema {minimum: 1024, maximum: 65535}
# -- The port on which the tasks' launchers talk to each other.
controlPort: 2221

# -- Resources of each task. GPUs go here too, as `limits: {nvidia.com/gpu: 1}`.
resources:
  requests:
    cpu: 250m
    memory: 1Gi
# @schema pattern: "^[1-9][0-9]*([.][0-9]+)?([KMGT]i|[kMGT])$"
# -- The size of `/dev/shm`.
shmSize: 1Gi
# -- More volumes for every task.
volumes: []
# -- More mounts for every task.
volumeMounts: []
# -- Annotations of every task's pod.
podAnnotations: {}
# -- Labels of every task's pod.
podLabels: {}
# -- Node labels that every pod requires.
nodeSelector: {}
# -- Tolerations of every pod.
tolerations: []
# -- Affinity of every task's pod.
affinity: {}

worker:
  # @schema minimum: 1
  # -- The number of workers. Change it with `helm upgrade` to resize a run.
  replicas: 2
  # -- Replaces `script`, `command` and `args` for this role.
  command: []
  # @schema type: [object, array]
  # -- Laid over `env`.
  env: {}
  # -- Replaces `resources`.
  resources: {}
  # -- Replaces `nodeSelector`.
  nodeSelector: {}
  # -- Replaces `tolerations`.
  tolerations: []
  # -- Replaces `affinity`.
  affinity: {}

chief:
  # -- Add a chief in `multiWorker` mode. `parameterServer` and `tpu` always have one, which runs the program.
  enabled: false
  # -- Replaces `script`, `command` and `args` for this role.
  command: []
  # @schema type: [object, array]
  # -- Laid over `env`.
  env: {}
  # -- Replaces `resources`.
  resources: {}
  # -- Replaces `nodeSelector`.
  nodeSelector: {}
  # -- Replaces `tolerations`.
  tolerations: []
  # -- Replaces `affinity`.
  affinity: {}

ps:
  # -- The number of parameter servers, in `parameterServer` and `servers` modes.
  replicas: 1
  # -- Replaces `script`, `command` and `args` for this role.
  command: []
  # @schema type: [object, array]
  # -- Laid over `env`.
  env: {}
  # -- Replaces `resources`.
  resources: {}
  # -- Replaces `nodeSelector`.
  nodeSelector: {}
  # -- Replaces `tolerations`.
  tolerations: []
  # -- Replaces `affinity`.
  affinity: {}

evaluator:
  # -- Add a task that runs the program as TF_CONFIG's `evaluator`, outside the cluster. It may outlive the run.
  enabled: false
  # -- Replaces `script`, `command` and `args` for this role.
  command: []
  # @schema type: [object, array]
  # -- Laid over `env`.
  env: {}
  # -- Replaces `resources`.
  resources: {}
  # -- Replaces `nodeSelector`.
  nodeSelector: {}
  # -- Replaces `tolerations`.
  tolerations: []
  # -- Replaces `affinity`.
  affinity: {}

servers:
  # -- Start the image's own entry point with `--cluster_spec`, `--job_name` and `--task_id`, as `k8s_tensorflow.py` did.
  legacyFlags: false
  # -- Give every server a Service, `<prefix>-worker<i>` or `<prefix>-ps<i>`, and use those in the cluster spec.
  taskServices: false
  # @schema pattern: "^([a-z][-a-z0-9]{0,49})?$"
  # -- That prefix. The default is the full name.
  namePrefix: ""
  loadBalancer:
    # -- Expose worker 0. The servers have no login and run any code that they are sent.
    enabled: false
    # -- Expose every worker.
    allWorkers: false
    # @schema items: {type: string, pattern: "^([0-9]{1,3}([.][0-9]{1,3}){3}|[0-9a-f]*:[0-9a-f:]+)/[0-9]{1,3}$"}
    # -- The address ranges to admit, such as `203.0.113.0/24`. Required.
    sourceRanges: []
    # -- Annotations of the load balancers.
    annotations: {}

tpu:
  # @schema pattern: "^[!-~ ]*$"
  # -- A Cloud TPU's name, or a target that is not gRPC, such as `local`.
  name: ""
  # @schema type: [string, integer]
  # -- The Cloud TPU's project, by id or number.
  project: ""
  # -- The Cloud TPU's zone.
  zone: ""
  # @schema {type: [array, string], items: {type: string}}
  # -- `grpc://host:port` endpoints. With no name, endpoints or slice, GKE must inject KUBE_GOOGLE_CLOUD_TPU_ENDPOINTS.
  endpoints: []
  slice:
    # @schema enum: ["", tpu-v4-podslice, tpu-v5-lite-podslice, tpu-v5p-slice, tpu-v6e-slice]
    # -- The accelerator of a GKE slice.
    accelerator: ""
    # -- Its topology, such as `4x4` or `2x2x2`.
    topology: ""
    # -- Chips on each host. 0 derives it; 8 selects the single-host form of a v5e or v6e `2x4`.
    chipsPerHost: 0
  coordinator:
    # @schema pattern: "^([a-zA-Z][a-zA-Z0-9_]*)?$"
    # -- Add a job of this name to the cluster spec, for input pipelines.
    name: ""
    # -- That job's `host:port`. Without one, a TensorFlow server runs beside the program.
    address: ""
  # @schema minimum: 1
  # -- How long a Cloud TPU may take to become ready. Keep it under Helm's `--timeout`.
  timeoutSeconds: 270
  # -- The Cloud TPU API.
  apiUrl: https://tpu.googleapis.com

run:
  # @schema enum: [chief, worker0, all]
  # -- Whose exit with 0 ends the run: the chief's (worker 0's if there is none), worker 0's, or all but the ps's.
  successRule: chief
  # -- How many retries the run has for crashed programs and killed pods. Tasks that fail together use one retry.
  # Evictions, requested stops and exit codes 42 and 143 use none.
  backoffLimit: 6
  # -- Give the run all of its retries back once it has gone this long without a failure or a restart. The default
  # is longer than frameworks wait for a peer that never comes. 0 never gives them back.
  healthySeconds: 3600
  # @schema minimum: 1
  # -- Fail the run if a task is missing for this long, at the start or after its pod was lost.
  startDeadlineSeconds: 1800
  # -- How long a program has to save after SIGTERM, before it gets SIGINT and, 3 s later, SIGKILL.
  stopGraceSeconds: 10
  # -- Restart a task that has not answered on its ports for this long. 0 turns that off.
  frozenSeconds: 60
  # -- Fail the run after this long. The clock starts again at a resize or a resume. 0 is no limit.
  deadlineSeconds: 0
  # -- Save, stop and free every pod. Set it back to resume.
  suspend: false

scheduling:
  # -- The Kueue LocalQueue that admits the run.
  queue: ""
  # @schema enum: [none, volcano, coscheduling]
  # -- Create a PodGroup, so that this gang scheduler starts all tasks or none.
  gang: none
  # -- The scheduler. The default is `volcano` with that gang scheduler, and otherwise the cluster's.
  schedulerName: ""
  # -- The tasks' PriorityClass.
  priorityClassName: ""

# -- Let Istio inject its sidecar. It is kept out because it would hold finished pods open.
istioSidecar: false

networkPolicy:
  # -- Admit only the run's own pods, its capture job, and a load balancer's source ranges.
  enabled: true
  # -- More peers to admit to TensorFlow's port, as in a NetworkPolicy's `from`: clients, or a Cloud TPU's range.
  extraFrom: []

storage:
  # -- Share `/shared` between the pods. If off, each pod has an empty folder there.
  enabled: true
  # -- A claim to mount there. Without one, the chart creates `<full name>-shared`, and keeps it at uninstall.
  existingClaim: ""
  # @schema pattern: "^(/.*)?$"
  # -- A folder of the node to mount there instead. This needs the `privileged` Pod Security level.
  hostPath: ""
  # @schema enum: [ReadWriteOnce, ReadWriteMany]
  # -- The access mode of the created claim. `ReadWriteOnce` keeps all of the run's pods on one node.
  accessMode: ReadWriteOnce
  # -- Its class. A claim's class and mode cannot change, so they go into its name: other ones give a new, empty claim.
  storageClassName: ""
  # @schema pattern: "^[1-9][0-9]*([.][0-9]+)?([KMGT]i|[kMGT])$"
  # -- Its size, which can grow if the class allows that.
  size: 10Gi

setup:
  scratch:
    # @schema enum: [emptyDir, claim, memory]
    # -- What backs each pod's `/data`: the node's disk, a claim that lives as long as the pod, or memory.
    type: emptyDir
    # @schema pattern: "^([1-9][0-9]*([.][0-9]+)?([KMGT]i|[kMGT]))?$"
    # -- Its size. `/data` exists if this is set, or if anything is downloaded or checked out.
    size: ""
    # -- The class of that claim.
    storageClassName: ""
  credentials:
    # -- A Secret for set-up and the program, with Google's `key.json`, or `AWS_ACCESS_KEY_ID` and
    # `AWS_SECRET_ACCESS_KEY`. Workload Identity and IRSA need none.
    secretName: ""
    # @schema enum: [google, aws]
    # -- Which of the two it holds.
    type: google
  s3:
    # -- The URL of an S3 server other than Amazon's.
    endpoint: ""
    # -- The buckets' region.
    region: ""
  # @schema items:
  # @schema   type: object
  # @schema   additionalProperties: false
  # @schema   required: [url]
  # @schema   properties:
  # @schema     url: {type: string}
  # @schema     path: {type: string}
  # @schema     sha256: {type: string, pattern: "^[0-9a-fA-F]{64}$"}
  # @schema     unpack: {type: boolean}
  # @schema     anonymous: {type: boolean}
  # -- Objects or prefixes to fetch, as `{url, path, sha256, unpack, anonymous}`. `path` is a folder in `/data`
  # (the default), or in `/shared`, where it is fetched once for the run.
  downloads: []
  # @schema pattern: "^[1-9][0-9]*([.][0-9]+)?([KMGT]i|[kMGT])$"
  # -- The most that one archive may unpack to.
  maxUnpackedSize: 200Gi
  # @schema items:
  # @schema   type: object
  # @schema   additionalProperties: false
  # @schema   required: [url]
  # @schema   properties:
  # @schema     url: {type: string}
  # @schema     ref: {type: string}
  # @schema     path: {type: string}
  # @schema     secretName: {type: string, pattern: "^([a-z0-9]([-.a-z0-9]*[a-z0-9])?)?$"}
  # @schema     forceUpdate: {type: boolean}
  # @schema     pythonPath: {type: array, items: {type: string}}
  # -- Git repositories to check out in `/data`, as `{url, ref, path, secretName, forceUpdate, pythonPath}`.
  repositories: []
  # @schema items: {type: string, pattern: "^[^-\\s]"}
  # -- pip specs to install over the image's packages, such as `tensorflow==2.21.0`.
  packages: []
  # @schema additionalProperties:
  # @schema   type: [object, "null"]
  # @schema   additionalProperties: false
  # @schema   minProperties: 1
  # @schema   patternProperties:
  # @schema     "^(min|max)$": {type: [number, string], pattern: "^-?[0-9]*[.]?[0-9]+([eE][-+]?[0-9]+)?$"}
  # -- Fail the run if a metric in `$METRICS_FILE` is missing or out of bounds, as `{accuracy: {min: 0.9}}`.
  bounds: {}

capture:
  # -- Create the CronJob `<full name>-capture`, from which a capture is started.
  enabled: true
  # -- Also capture on this cron schedule, such as `*/30 * * * *`.
  schedule: ""
  # -- Where profiles go: a path on shared storage, or `gs://`. The default is `/shared/<full name>/logs`,
  # whatever `env.RUN_DIR` is.
  logdir: ""
  # @schema minimum: 1
  # -- The length of a profile.
  durationMs: 2000
  # @schema minimum: 1
  # -- How long to wait for every worker to answer.
  waitSeconds: 120
  # -- Resources of the capture pod.
  resources:
    requests:
      cpu: 100m
      memory: 768Mi

hooks:
  image:
    # -- The image for downloads, git and TPU discovery. On this default they install their libraries when
    # they start; an image built from images/hooks has them.
    repository: python
    # -- Its tag.
    tag: "3.11.13-slim-bookworm"
    # -- Its digest, which wins over the tag.
    digest: ""
    # @schema enum: [Always, IfNotPresent, Never]
    # -- Its pull policy.
    pullPolicy: IfNotPresent
  # @schema type: [object, array]
  # -- Variables for those hooks and for `setup.packages`, laid over `env`, such as `PIP_INDEX_URL`.
  env: {}
  # -- Resources of those hooks. There is no memory limit, because files in a `memory` scratch drive count towards it.
  resources:
    requests:
      cpu: 50m
      memory: 192Mi

rbac:
  # -- Let the run's ServiceAccount list pods and read the run's Jobs, which the gate does before a task starts.
  create: true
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
  fsGroup: 1000
  fsGroupChangePolicy: OnRootMismatch
# -- Security settings of every container.
securityContext:
  allowPrivilegeEscalation: false
  capabilities:
    drop: [ALL]
