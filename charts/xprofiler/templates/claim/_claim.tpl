{{/*
The key of the label that marks where the claim is in use. Viewers carry it, and the claim hook puts it on
the pod that had the claim first. It names no release, so that all releases on one claim stay together.
Usage: include "xprofiler.claim.label" .
*/}}
{{- define "xprofiler.claim.label" -}}
claim.xprofiler/{{ include "xprofiler.dnsName" (dict "name" (include "xprofiler.logdir.claim" .) "limit" 63) }}
{{- end }}

{{/* "true" if the claim hook runs. followClaim needs it even with no preflight. Usage: include "xprofiler.claim.checked" . */}}
{{- define "xprofiler.claim.checked" -}}
{{- $wanted := and (or .Values.preflight.enabled .Values.followClaim) (not (include "xprofiler.parked" .)) }}
{{- if and $wanted (include "xprofiler.logdir.claim" .) }}true{{ end }}
{{- end }}

{{/* The metadata of what the hook needs. It runs before the release's other objects exist. Usage: include "xprofiler.claim.metadata" . */}}
{{- define "xprofiler.claim.metadata" -}}
name: {{ include "xprofiler.fullname" . }}-claim
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "xprofiler.labels" . | nindent 2 }}
  app.kubernetes.io/component: status
annotations:
  helm.sh/hook: pre-install,pre-upgrade
  helm.sh/hook-weight: "-1"
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded,hook-failed
{{- end }}
