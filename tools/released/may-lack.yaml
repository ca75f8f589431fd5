# The keys that a release of 1.1.0 lacks if it came from 1.0.1 by --reuse-values. The templates must do without them.
tf-distributed:
  - framework
  - code
  - run.name
  - run.healthySeconds
  - run.warmRestart
  - run.fastReplacement
  - run.stallSeconds
  - run.progressPattern
  - run.keepLogs
  - status
  - networkPolicy.metricsFrom
xprofiler:
  - s3.mirrorMiB
  - extraArgs
