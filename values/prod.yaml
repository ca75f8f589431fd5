# xprofiler on GKE, over a bucket, with Workload Identity. Put in your own bucket and service account.
logdir: gs://my-bucket/profiles
serviceAccount:
  annotations:
    iam.gke.io/gcp-service-account: xprofiler@my-project.iam.gserviceaccount.com
