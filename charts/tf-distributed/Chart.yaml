apiVersion: v2
name: tf-distributed
description: Distributed TensorFlow, JAX or PyTorch on workers, parameter servers or TPUs, with no operator
type: application
version: 1.2.0
appVersion: "2.22.0"
kubeVersion: ">=1.31.0-0"
keywords: [tensorflow, jax, pytorch, distributed-training, tpu, machine-learning]
sources: # of what the default image runs
  - https://github.com/tensorflow/tensorflow
dependencies:
  - {name: bundle, version: 0.0.0} # in charts/, so there is nothing to fetch
annotations:
  artifacthub.io/category: ai-machine-learning
  artifacthub.io/license: Apache-2.0
  artifacthub.io/containsSecurityUpdates: "true"
