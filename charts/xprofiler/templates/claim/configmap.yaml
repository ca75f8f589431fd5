{{- if include "xprofiler.claim.checked" . }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "xprofiler.claim.metadata" . | nindent 2 }}
{{ include "xprofiler.hooks.data" (dict "root" $ "pods" (list "claim")) }}
{{- end }}
