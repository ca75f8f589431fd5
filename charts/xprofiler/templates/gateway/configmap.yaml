{{- if .Values.gateway.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "xprofiler.metadata" (list . "-gateway" "gateway") | nindent 2 }}
data:
  {{- include "xprofiler.gateway.files" . | nindent 2 }}
{{- end }}
