apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "xprofiler.metadata" (list . "-viewer" "viewer") | nindent 2 }}
data:
  xprof_worker.py: {{ .Files.Get "files/viewer/xprof_worker.py" | toJson }}
  METADATA: |
    Metadata-Version: 2.1
    Name: xprof-worker
    Version: 1
  entry_points.txt: |
    [tensorboard_plugins]
    xprof_worker = xprof_worker:Loader
