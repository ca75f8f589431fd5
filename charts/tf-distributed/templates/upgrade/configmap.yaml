{{- if include "tf-distributed.hasUpgradeHook" . }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "tf-distributed.upgrade.metadata" . | nindent 2 }}
{{ include "tf-distributed.hooks.data" (dict "root" $ "pods" (list "upgrade")) }}
{{- end }}
