# xprofiler on GKE, over a bucket, with a URL from Google's inverting proxy. docs/how-to/gke.md sets up what it needs.
# Put in your own bucket, service account and region.
logdir: gs://my-bucket/profiles
serviceAccount:
  annotations:
    iam.gke.io/gcp-service-account: xprofiler@my-project.iam.gserviceaccount.com
proxy:
  enabled: true
  region: us-central1
  # As Google's CLI does. The namespace must allow the `privileged` Pod Security level, and Autopilot does not.
  hostNetwork: true
