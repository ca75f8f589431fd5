apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "xprofiler.fullname" . }}-hooks
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "xprofiler.labels" . | nindent 4 }}
data:
  {{- include "xprofiler.hooks.data" . | nindent 2 }}
