# xprofiler on GKE over a bucket that it may only read, mounted by the Cloud Storage FUSE CSI driver.
# Put in your own bucket and service account, which needs roles/storage.objectViewer.
logdir: /bucket/profiles
serviceAccount:
  annotations:
    iam.gke.io/gcp-service-account: xprofiler@my-project.iam.gserviceaccount.com
podAnnotations:
  gke-gcsfuse/volumes: "true"
volumes:
  - name: bucket
    csi:
      driver: gcsfuse.csi.storage.gke.io
      readOnly: true
      volumeAttributes:
        bucketName: my-bucket
        # The driver's default would show a rewritten profile only after a minute.
        mountOptions: implicit-dirs,uid=1000,gid=1000,metadata-cache:ttl-secs:10
volumeMounts:
  - {name: bucket, mountPath: /bucket, readOnly: true}
# A look costs one request for each folder.
pollSeconds: 60
