# files/viewer/xprof_worker.py as an installed package, which is how TensorBoard finds plugins.
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "xprofiler.fullname" . }}-viewer
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "xprofiler.labels" . | nindent 4 }}
    app.kubernetes.io/component: viewer
data:
  xprof_worker.py: |
    {{- .Files.Get "files/viewer/xprof_worker.py" | trim | nindent 4 }}
  METADATA: |
    Metadata-Version: 2.1
    Name: xprof-worker
    Version: 1
  entry_points.txt: |
    [tensorboard_plugins]
    xprof_worker = xprof_worker:Loader
