# tf-distributed against a Cloud TPU, found by name with Workload Identity. Put in your own TPU and account.
mode: tpu
tpu:
  name: my-tpu
  project: my-project
  zone: us-central1-b
serviceAccount:
  annotations:
    iam.gke.io/gcp-service-account: train@my-project.iam.gserviceaccount.com
