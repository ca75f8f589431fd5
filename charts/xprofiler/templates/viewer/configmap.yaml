# The plugins of files/viewer/ as an installed package, which is how TensorBoard finds them, and the pages' files.
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "xprofiler.fullname" . }}-viewer
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "xprofiler.labels" . | nindent 4 }}
    app.kubernetes.io/component: viewer
data:
  {{- range $path, $_ := .Files.Glob "files/{viewer,report,page}/*.{py,css,js}" }}
  {{ base $path }}: |
    {{- $.Files.Get $path | trim | nindent 4 }}
  {{- end }}
  METADATA: |
    Metadata-Version: 2.1
    Name: xprof-worker
    Version: 1
  entry_points.txt: |
    [tensorboard_plugins]
    xprof_worker = xprof_worker:Loader
    start_verdict_server = start_verdict_server:Loader
    graph_libraries = graph_libraries:Plugin
