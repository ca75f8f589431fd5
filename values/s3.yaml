# xprofiler on EKS, over a bucket, with IRSA. Put in your own bucket, region and role.
logdir: s3://my-bucket/profiles
s3:
  region: us-east-1
serviceAccount:
  annotations:
    eks.amazonaws.com/role-arn: arn:aws:iam::123456789012:role/xprofiler
