# The source of values.schema.json and of the table in README.md: run `make generate` after a change.

global:
  # -- A registry to pull every image from, in place of the one in its `repository`.
  imageRegistry: ""
# -- Secrets for pulling images, as `[{name: my-secret}]`.
imagePullSecrets: []
# -- Replaces the chart's name in labels, and is added to the full name.
nameOverride: ""
# -- Replaces the full name, which is the release's name.
fullnameOverride: ""

# @schema enum: [multiWorker]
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
  # @schema {minimum: 1, maximum: 9999}
  # -- The number of workers. Change it with `helm upgrade` to resize a run.
  replicas: 2
  # -- Replaces `command` for this role.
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

run:
  # @schema enum: [chief, worker0, all]
  # -- Whose exit with 0 ends the run: the chief's (worker 0's if there is none), worker 0's, or all but the ps's.
  successRule: chief
  # -- How often a crashed program is started again. Evictions and exit codes 42 and 143 do not count.
  backoffLimit: 6
  # @schema minimum: 1
  # -- Fail the run if a task is missing for this long, at the start or after its pod was lost.
  startDeadlineSeconds: 1800
  # -- How long a program has to save after SIGTERM, before it gets SIGINT and, 3 s later, SIGKILL.
  stopGraceSeconds: 10
  # -- Restart a task that has not answered on its ports for this long. 0 turns that off.
  frozenSeconds: 60

storage:
  # -- A claim to mount at `/shared`. Without one, the chart creates `<full name>-shared`, and keeps it at uninstall.
  existingClaim: ""
  # @schema enum: [ReadWriteOnce, ReadWriteMany]
  # -- The access mode of the created claim. `ReadWriteOnce` keeps all of the run's pods on one node.
  accessMode: ReadWriteOnce
  # -- The class of the created claim. The default is the cluster's.
  storageClassName: ""
  # -- The size of the created claim.
  size: 10Gi

capture:
  # -- Create the CronJob `<full name>-capture`, from which a capture is started.
  enabled: true
  # -- Where profiles go: a path on shared storage, or `gs://`. The default is `$RUN_DIR/logs`.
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

rbac:
  # -- Let the run's ServiceAccount list pods, which a new task does in order to wait for the old ones.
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
