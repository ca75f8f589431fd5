"""What talks to Kubernetes about a run: the gate, the check of an upgrade, the status, and replacing a pod."""
