# tf-distributed as long-lived gRPC servers, for clients in the same namespace that have the label tf-client=true.
mode: servers
worker:
  replicas: 2
ps:
  replicas: 1
networkPolicy:
  extraFrom:
    - podSelector:
        matchLabels: {tf-client: "true"}
