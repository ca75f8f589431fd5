{{- if include "tf-distributed.hasUpgradeHook" . }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "tf-distributed.upgrade.metadata" . | nindent 2 }}
data:
  {{- include "tf-distributed.hooks.data" (dict "root" $ "hooks" (list "training.upgrade" "training.stand_in")) | nindent 2 }}
{{- end }}
