# What each `mode` means to the templates, none of which tests for a mode's name. frameworks.yaml says which modes a
# framework has, and how they differ there.
#
# workload   Job: a run, with a gate and a launcher in each pod. StatefulSet: servers that stay up, with neither.
# maxTasks   Linux allows a variable 128 KiB. An address takes up to 50 bytes of TF_CONFIG, and a name up to 115.
# env        Default variables of every task.
# tpu        The `tpu` values apply.
# roles      The roles that the mode can have. A role's `replicas` or `enabled` gives its size.
#   runs       program: the user's. server: the bundled one, unless the role has a `command` of its own.
#              programOrServer: the user's program if there is one. ownCommand: the role's `command`, which it needs.
#   required   The mode always has this role.
#   profiled   A capture includes this role.
#   tpuHosts   The role has one task for each host of a TPU slice, and none without a slice.
#   example    What the role runs if the user gives no program, in place of the framework's example for the mode.

multiWorker:
  workload: Job
  maxTasks: 2500
  roles:
    chief: {runs: program, profiled: true}
    worker: {runs: program, profiled: true, required: true}
    evaluator: {runs: program, example: evaluator.py}

parameterServer:
  workload: Job
  maxTasks: 1100
  env:
    GRPC_FAIL_FAST: use_caller # lets the chief notice a lost worker and go on without it
  roles:
    chief: {runs: program, required: true}
    worker: {runs: server, profiled: true, required: true}
    ps: {runs: server, profiled: true, required: true}
    evaluator: {runs: program, example: evaluator.py}

tpu:
  workload: Job
  maxTasks: 1100
  tpu: true
  roles:
    chief: {runs: program, required: true}
    worker: {runs: server, profiled: true, tpuHosts: true}
    evaluator: {runs: program, example: evaluator.py}

servers:
  workload: StatefulSet
  maxTasks: 1100
  roles:
    worker: {runs: programOrServer, profiled: true, required: true}
    ps: {runs: programOrServer, profiled: true}
