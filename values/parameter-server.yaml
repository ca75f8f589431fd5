# tf-distributed with a chief, two workers, a parameter server and an evaluator. As it is, it runs the example.
mode: parameterServer
worker:
  replicas: 2
ps:
  replicas: 1
evaluator:
  enabled: true
