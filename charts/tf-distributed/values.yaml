# The source of values.schema.json and of the table in README.md: run `make generate` after a change.

global:
  # -- A registry to pull every image from, in place of the one in its `repository`.
  imageRegistry: ""
# -- Secrets for pulling images, as `[{name: my-secret}]`.
imagePullSecrets: []
# -- A suffix for the full name, which becomes `<release>-<suffix>`.
nameOverride: ""
# -- Replaces the full name, which is the release's name.
fullnameOverride: ""

# @schema enum: files/frameworks.yaml
# -- What the program is written with, which decides the variables that tell it of its peers. It also picks the default
# image.
framework: tensorflow
# @schema enum: [multiWorker, parameterServer, tpu, servers]
# -- The shape of the cluster: which roles it has, and which of them run the program.
mode: multiWorker

image:
  # -- The tasks' image, with the framework and `python3` (3.9 or later, with its module `bz2`). If empty, it is
  # `tensorflow/tensorflow`, `pytorch/pytorch`, or for JAX `python`, on which the pod installs JAX.
  repository: ""
  # -- The tag of the tasks' image. With neither this nor a digest, it is that of the framework's default image.
  tag: ""
  # -- The digest of the tasks' image, as `sha256:...`. It wins over the tag.
  digest: ""
  # @schema enum: [Always, IfNotPresent, Never]
  # -- The pull policy of the tasks' image.
  pullPolicy: IfNotPresent

# -- The text of a Python program, in UTF-8 and not a notebook: `--set-file script=train.py`. With neither this nor
# `command`, an example runs.
script: ""
# -- A folder for `command` or `script` to run in, as a base64 tar.gz: `tar cz -C src . | base64 > code.b64`, then
# `--set-file code=code.b64`. It may be 150 kB packed, less 3 bytes for every 4 of `script`. `tfd run` sends up to 2 GiB
# to shared storage instead, and puts its `sha256:...` here.
code: ""
# -- The program, as a command in the image, written as a list. If there is a `script` too, it is at
# `/opt/chart/run/script.py`.
command: []
# -- Arguments for the program. Here, in `command` and in `env`, `$(RUN_DIR)` and `$(METRICS_FILE)` are expanded.
# Write `$$(RUN_DIR)` for the text itself.
args: []
# -- The folder that the program starts in. The default is the image's, or with `code`, `/opt/chart/code`, from which
# a relative one starts too. Unless it is on a volume, it is kept in the run's `working-folder`, which all tasks share.
workingDir: ""
# @schema type: [object, array]
# -- Variables for every task, as a map or as a Kubernetes list.
env: {}
# -- Secrets and ConfigMaps from which every task takes variables.
envFrom: []
# @schema {minimum: 1, maximum: 65535}
# -- The framework's port in each task.
port: 2222
# @schema {minimum: 1024, maximum: 65535}
# -- The port on which the leader talks to the tasks and takes orders. It has no login.
controlPort: 2221
# @schema {minimum: 1024, maximum: 65535}
# -- The port on which the leader serves `/metrics`, and nothing else.
metricsPort: 2220

# -- Resources of each task. GPUs go here too, as `limits: {nvidia.com/gpu: 1}`.
resources:
  requests:
    cpu: 250m
    memory: 1Gi
# @schema pattern: "^[1-9][0-9]*([.][0-9]+)?([KMGT]i|[kMGT])$"
# -- The size of `/dev/shm` in each task's pod.
shmSize: 1Gi
# -- More volumes for every task.
volumes: []
# -- More mounts for every task.
volumeMounts: []
# -- Annotations of every task's pod. They win over the two with which a run asks autoscalers not to move it.
podAnnotations: {}
# -- Labels of every task's pod.
podLabels: {}
# -- Node labels that every pod requires.
nodeSelector: {}
# -- Tolerations of every pod.
tolerations: []
# -- Affinity of every task's pod.
affinity: {}
# -- The RuntimeClass of every task's pod, such as `nvidia`.
runtimeClassName: ""
# @schema items: {type: object, required: [name]}
# -- Claims on devices, as in a pod's `resourceClaims`. A task gets those that its `resources.claims` names.
resourceClaims: []
# -- Put the tasks on their nodes' network, one on each node. This needs the `privileged` Pod Security level, and no
# NetworkPolicy then guards their ports, which have no login.
hostNetwork: false

worker:
  # @schema minimum: 1
  # -- The number of workers. Change it with `helm upgrade` to resize a run.
  replicas: 2
  # @schema minimum: 0
  # -- Train on with as few as this many workers while others are lost, and grow back by itself. With 0, the run waits
  # for all. Any other number gives the leader a small pod of its own, and turns `run.fastReplacement` on.
  minReplicas: 0
  # @schema minimum: 0
  # -- How many processes of a PyTorch program run in each worker's pod. With 0, there is one for each of its GPUs.
  processes: 0
  # -- A command for the workers, as a list, in place of `script`, `command` and `args`.
  command: []
  # @schema type: [object, array]
  # -- Variables for the workers, laid over `env`.
  env: {}
  # -- Resources of the workers, in place of `resources`.
  resources: {}
  # -- Node labels for the workers' pods, in place of `nodeSelector`.
  nodeSelector: {}
  # -- Tolerations of the workers' pods, in place of `tolerations`.
  tolerations: []
  # -- Affinity of the workers' pods, in place of `affinity`.
  affinity: {}

leader:
  # -- With `worker.minReplicas`, node labels for the leader's pod and those that look after the run, in place of `nodeSelector`. Choose nodes that are not spot.
  nodeSelector: {}
  # -- Tolerations of the leader's pod, in place of the workers'.
  tolerations: []
  # -- Affinity of the leader's pod, in place of `affinity`.
  affinity: {}

chief:
  # -- Add a chief to TensorFlow's `multiWorker` mode. `parameterServer` and `tpu` always have one, which runs the program.
  enabled: false
  # -- A command for the chief, as a list, in place of `script`, `command` and `args`.
  command: []
  # @schema type: [object, array]
  # -- Variables for the chief, laid over `env`.
  env: {}
  # -- Resources of the chief, in place of `resources`.
  resources: {}
  # -- Node labels for the chief's pod, in place of `nodeSelector`.
  nodeSelector: {}
  # -- Tolerations of the chief's pod, in place of `tolerations`.
  tolerations: []
  # -- Affinity of the chief's pod, in place of `affinity`.
  affinity: {}

ps:
  # -- The number of parameter servers, in `parameterServer` and `servers` modes.
  replicas: 1
  # -- A command for the parameter servers, as a list, in place of `script`, `command` and `args`.
  command: []
  # @schema type: [object, array]
  # -- Variables for the parameter servers, laid over `env`.
  env: {}
  # -- Resources of the parameter servers, in place of `resources`.
  resources: {}
  # -- Node labels for the parameter servers' pods, in place of `nodeSelector`.
  nodeSelector: {}
  # -- Tolerations of the parameter servers' pods, in place of `tolerations`.
  tolerations: []
  # -- Affinity of the parameter servers' pods, in place of `affinity`.
  affinity: {}

evaluator:
  # -- Add a task that runs the program as TF_CONFIG's `evaluator`, outside the cluster. It may outlive the run.
  # With JAX or PyTorch it needs `evaluator.command`.
  enabled: false
  # -- A command for the evaluator, as a list, in place of `script`, `command` and `args`.
  command: []
  # @schema type: [object, array]
  # -- Variables for the evaluator, laid over `env`.
  env: {}
  # -- Resources of the evaluator, in place of `resources`.
  resources: {}
  # -- Node labels for the evaluator's pod, in place of `nodeSelector`.
  nodeSelector: {}
  # -- Tolerations of the evaluator's pod, in place of `tolerations`.
  tolerations: []
  # -- Affinity of the evaluator's pod, in place of `affinity`.
  affinity: {}

servers:
  # -- In `servers` mode, start the image's own entry point with `--cluster_spec`, `--job_name` and `--task_id`, as
  # `k8s_tensorflow.py` did.
  legacyFlags: false
  # -- In `servers` mode, give every server a Service, `<namePrefix>-worker<i>` or `<namePrefix>-ps<i>`, and use those
  # in the cluster spec.
  taskServices: false
  # @schema pattern: "^([a-z][-a-z0-9]{0,49})?$"
  # -- What the names of the servers' own Services start with. The default is the full name.
  namePrefix: ""
  loadBalancer:
    # -- In `servers` mode, expose worker 0 through a load balancer. The servers have no login and run any code that
    # they are sent.
    enabled: false
    # -- With `servers.loadBalancer.enabled`, give every worker a load balancer, and not only worker 0.
    allWorkers: false
    # @schema items: {type: string, pattern: "^([0-9]{1,3}([.][0-9]{1,3}){3}|[0-9a-f]*:[0-9a-f:]+)/[0-9]{1,3}$"}
    # -- The address ranges that the servers' load balancers admit, such as `203.0.113.0/24`. A load balancer requires
    # one.
    sourceRanges: []
    # -- Annotations of the servers' load balancer Services.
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
  # -- The TPU's `grpc://host:port` endpoints. With no name, endpoints or slice, GKE must inject
  # KUBE_GOOGLE_CLOUD_TPU_ENDPOINTS.
  endpoints: []
  slice:
    # @schema enum: ["", tpu-v4-podslice, tpu-v5-lite-podslice, tpu-v5p-slice, tpu-v6e-slice]
    # -- The accelerator of a GKE TPU slice.
    accelerator: ""
    # -- The topology of a GKE TPU slice, such as `4x4` or `2x2x2`.
    topology: ""
    # -- Chips on each host of a GKE TPU slice. 0 derives it; 8 selects the single-host form of a v5e or v6e `2x4`.
    chipsPerHost: 0
  coordinator:
    # @schema pattern: "^([a-zA-Z][a-zA-Z0-9_]*)?$"
    # -- Add a TensorFlow job of this name to the TPU's cluster spec, for input pipelines.
    name: ""
    # -- The `host:port` of the TensorFlow job `tpu.coordinator.name`. Without one, a TensorFlow server runs beside the
    # program.
    address: ""
  # @schema minimum: 1
  # -- How long a Cloud TPU may take to become ready. Keep it under Helm's `--timeout`.
  timeoutSeconds: 270
  # -- The URL of the Cloud TPU API.
  apiUrl: https://tpu.googleapis.com

run:
  # @schema {type: [string, number, boolean], pattern: ""}
  # -- A name for this run, whose RUN_DIR is then `/shared/<full name>/<name>`. A new name starts afresh beside the
  # earlier runs, and an earlier name resumes that run.
  name: ""
  # @schema enum: [chief, worker0, all]
  # -- Who must exit with 0 for the run to succeed: the chief (worker 0 if there is none), worker 0, or all but the ps.
  # Any other program may finish its work, and is stopped if it only waits.
  successRule: chief
  # -- How many retries the run has for crashed programs and killed pods. Tasks that fail together use one retry.
  # Requested stops and exit codes 42 and 143 use none, and nor does an eviction that the pod did not cause.
  backoffLimit: 6
  # -- Give the run all of its retries back once its programs have run this long without a failure. The default
  # is longer than frameworks wait for a peer that never comes. 0 never gives them back.
  healthySeconds: 3600
  # @schema minimum: 1
  # -- Fail the run if a task is missing for this long, at the start or after its pod was lost.
  startDeadlineSeconds: 1800
  # -- How long a program that is asked to stop has to begin its save, before it gets SIGINT and, 3 s later, SIGKILL.
  # A save that is under way may take 600 s, or this long if that is more.
  stopGraceSeconds: 60
  # -- Keep a process in each task's pod that has imported the framework already, and restart the program from it. It takes
  # the memory of one import. Where the program might tell the difference, the start is cold and the log says why.
  warmRestart: true
  # -- Have an evicted or deleted pod replaced as soon as it has stopped or its node has died, without the Job's wait of
  # 10 s and more. This adds one small pod, whose own ServiceAccount may patch and delete every pod of the namespace.
  fastReplacement: false
  # -- Restart a task that has not answered on its ports for this long. 0 turns that off.
  frozenSeconds: 60
  # -- Restart the run, using a retry, when its step has not moved for this long. 0 never restarts it for a stall, since
  # a long evaluation looks the same.
  stallSeconds: 0
  # -- A Python regular expression that finds the step in a line of the program's output, as its first group, such as
  # `iter (\d+)`. The default knows the usual lines.
  progressPattern: ""
  # -- Keep each task's output beside the summary, on shared storage, where it outlives the pod.
  keepLogs: true
  # -- Fail the run after this long. The clock starts again at a resize or a resume. 0 is no limit.
  deadlineSeconds: 0
  # -- Have the run save and stop, and free every pod. Set it back to resume.
  suspend: false

status:
  # -- Add one small Job that keeps the run's status current in a ConfigMap, which kubectl can show after the pods are
  # gone.
  enabled: true

scheduling:
  # -- The queue that admits the run: Kueue's LocalQueue, and Volcano's Queue if that is `scheduling.gang`.
  queue: ""
  # @schema enum: [none, volcano, coscheduling]
  # -- A gang scheduler for which to create a PodGroup, so that it starts all tasks or none.
  gang: none
  # -- The tasks' scheduler. The default is `volcano` if that is `scheduling.gang`, and otherwise the cluster's.
  schedulerName: ""
  # -- The tasks' PriorityClass.
  priorityClassName: ""

# -- Let Istio inject its sidecar. By default it is kept out, because it would hold finished pods open.
istioSidecar: false

networkPolicy:
  # -- Let only the run's own pods, its captures and a load balancer's source ranges reach the tasks.
  enabled: true
  # -- More peers to admit to the framework's port, as in a NetworkPolicy's `from`: clients, or a Cloud TPU's range.
  extraFrom: []
  # @schema items: {type: object, minProperties: 1}
  # -- Peers, such as Prometheus, to admit to `metricsPort`, as in a NetworkPolicy's `from`.
  metricsFrom: []

storage:
  # -- Share `/shared` between the pods. If off, each pod has an empty folder there.
  enabled: true
  # -- A claim to mount at `/shared`. Without one, the chart creates `<full name>-shared`, and keeps it at uninstall.
  existingClaim: ""
  # @schema pattern: "^(/.*)?$"
  # -- A folder of the node to mount at `/shared`, in place of a claim. This needs the `privileged` Pod Security level.
  hostPath: ""
  # @schema enum: [ReadWriteOnce, ReadWriteMany]
  # -- The access mode of the claim created for `/shared`. `ReadWriteOnce` keeps all of the run's pods on one node.
  accessMode: ReadWriteOnce
  # -- The class of the claim created for `/shared`. A claim's class and mode cannot change, so they go into its name:
  # other ones give a new claim, which only a new `run.name` may move to.
  storageClassName: ""
  # @schema pattern: "^[1-9][0-9]*([.][0-9]+)?([KMGT]i|[kMGT])$"
  # -- The size of the claim created for `/shared`, which can grow if its class allows that.
  size: 10Gi

setup:
  scratch:
    # @schema enum: [emptyDir, claim, memory]
    # -- What backs each pod's `/data`: the node's disk, a claim that lives as long as the pod, or memory.
    type: emptyDir
    # @schema pattern: "^([1-9][0-9]*([.][0-9]+)?([KMGT]i|[kMGT]))?$"
    # -- The size of each pod's `/data`, which exists if this is set, or if anything is downloaded or checked out.
    # On the node's disk, the pod requests that much `ephemeral-storage` and 1Gi more, unless `resources` names it.
    size: ""
    # -- The class of the claim behind `/data`, if `setup.scratch.type` is `claim`.
    storageClassName: ""
  credentials:
    # -- A Secret for set-up and the program, with Google's `key.json`, or `AWS_ACCESS_KEY_ID` and
    # `AWS_SECRET_ACCESS_KEY`. Workload Identity and IRSA need none.
    secretName: ""
    # @schema enum: [google, aws]
    # -- Whose credentials `setup.credentials.secretName` holds.
    type: google
  s3:
    # -- The URL of the S3 server for set-up and the program, if it is not Amazon's.
    endpoint: ""
    # -- The region of the S3 buckets that set-up and the program use.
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
  # -- The most that one downloaded archive may unpack to.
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
  # @schema     submodules: {type: boolean}
  # @schema     lfs: {type: boolean}
  # @schema     pythonPath: {type: array, items: {type: string}}
  # -- Git repositories to check out in `/data`, as `{url, ref, path, secretName, forceUpdate, submodules, lfs,
  # pythonPath}`.
  repositories: []
  # @schema items: {type: string, pattern: "^[^-\\s]"}
  # -- pip specs to install over the image's packages, such as `tensorflow==2.21.0`.
  packages: []
  # -- A file in `code` for pip to install after `setup.packages`: a list such as `requirements.txt`, or a
  # `pyproject.toml`.
  requirements: ""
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
  # -- A cron schedule on which captures start by themselves, such as `*/30 * * * *`.
  schedule: ""
  # -- Take a capture when the steps become slower than the run's own normal, at most once an hour.
  onSlowdown: false
  # -- Where profiles go: a path on shared storage, or `gs://`. The default is `logs` in `/shared/<full name>`,
  # or in the folder of `run.name`, whatever `env.RUN_DIR` is.
  logdir: ""
  # @schema minimum: 0
  # -- How long a capture records, in milliseconds. With 0 it takes about 12 steps, and at least 2 s.
  durationMs: 0
  # @schema minimum: 1
  # -- How long a capture waits for every worker to answer.
  waitSeconds: 120
  # -- Resources of the capture pod. Without limits here, it takes the workers', up to 2 CPUs and 4Gi.
  resources:
    requests:
      cpu: 100m
      memory: 768Mi

hooks:
  image:
    # -- The image for the hooks that download, check out, look a TPU up and check an upgrade. On the default image they
    # install their libraries when they start; an image built from images/hooks has them.
    repository: python
    # -- The tag of the hooks' image.
    tag: "3.11.13-slim-bookworm"
    # -- The digest of the hooks' image, as `sha256:...`. It wins over the tag.
    digest: ""
    # @schema enum: [Always, IfNotPresent, Never]
    # -- The pull policy of the hooks' image.
    pullPolicy: IfNotPresent
  # @schema type: [object, array]
  # -- Variables for downloads, checkouts, `setup.packages` and TPU discovery, laid over `env`, such as `PIP_INDEX_URL`.
  env: {}
  # -- Resources of the chart's own containers. Without limits here, those in a task's pod take the task's, and those in
  # pods of their own get 500m and 384Mi.
  resources:
    requests:
      cpu: 50m
      memory: 192Mi

rbac:
  # -- Let an init container of each task list pods and read the run's Jobs and Service, and
  # give the upgrade hook and the status their Roles. Without this, a resize replaces every pod.
  create: true
serviceAccount:
  # -- Create a ServiceAccount for the run's pods.
  create: true
  # -- The name of the ServiceAccount. The default is the release's full name, or `default` if none is created.
  name: ""
  # -- Annotations of the created ServiceAccount, for Workload Identity or IRSA.
  annotations: {}
  # -- Mount the ServiceAccount's token in the run's containers. Workload Identity and IRSA do not need that.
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
