apiVersion: v2
name: xprofiler
description: TensorBoard with the XProf profiler, over a bucket or a volume
type: application
version: 1.2.0
appVersion: "2.21.1"
kubeVersion: ">=1.31.0-0"
keywords: [tensorboard, xprof, profiler, machine-learning]
sources: # of what the default image runs
  - https://github.com/tensorflow/tensorboard
  - https://github.com/openxla/xprof
dependencies:
  - {name: bundle, version: 0.0.0} # in charts/, so there is nothing to fetch
annotations:
  artifacthub.io/category: ai-machine-learning
  artifacthub.io/license: Apache-2.0
  artifacthub.io/containsSecurityUpdates: "true"
