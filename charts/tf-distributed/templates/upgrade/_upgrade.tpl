{{/* What the upgrade hook needs exists only while it runs. Usage: include "tf-distributed.upgrade.metadata" . */}}
{{- define "tf-distributed.upgrade.metadata" -}}
name: {{ include "tf-distributed.fullname" . }}-upgrade
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "tf-distributed.labels" . | nindent 2 }}
  app.kubernetes.io/component: upgrade
annotations:
  helm.sh/hook: pre-upgrade,pre-rollback
  helm.sh/hook-weight: "-1"
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded,hook-failed
{{- end }}
