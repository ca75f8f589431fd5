# The locked list of images/viewer, which the viewer installs if its image has no TensorBoard.
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "xprofiler.fullname" . }}-packages
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "xprofiler.labels" . | nindent 4 }}
data:
  requirements.txt: |
    {{- .Subcharts.bundle.Files.Get "files/viewer/requirements.txt" | trim | nindent 4 }}
