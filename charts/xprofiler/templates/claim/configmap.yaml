{{- if include "xprofiler.claim.checked" . }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "xprofiler.claim.metadata" . | nindent 2 }}
data:
  {{- include "xprofiler.hooks.data" (dict "root" $ "hooks" (list "status.claim")) | nindent 2 }}
{{- end }}
