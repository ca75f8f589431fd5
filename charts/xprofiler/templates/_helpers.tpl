{{/* The release's full name, short enough to take a suffix. Usage: include "xprofiler.fullname" . */}}
{{- define "xprofiler.fullname" -}}
{{- $chart := .Values.nameOverride | default .Chart.Name }}
{{- $name := ternary .Release.Name (printf "%s-%s" .Release.Name $chart) (contains $chart .Release.Name) }}
{{- include "xprofiler.dnsName" (dict "name" (.Values.fullnameOverride | default $name) "limit" 48) }}
{{- end }}

{{/* The labels that tell this release's pods from all others. Usage: include "xprofiler.selectorLabels" . */}}
{{- define "xprofiler.selectorLabels" -}}
app.kubernetes.io/name: {{ .Values.nameOverride | default .Chart.Name | trunc 63 | trimSuffix "-" | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* What the spec of every pod has. Usage: include "xprofiler.podSettings" . */}}
{{- define "xprofiler.podSettings" -}}
enableServiceLinks: false
{{- /* Helm drops a null only where it replaces a default. */}}
{{- $security := dict }}
{{- range $field, $value := .Values.podSecurityContext }}
  {{- if not (kindIs "invalid" $value) }}{{ $_ := set $security $field $value }}{{ end }}
{{- end }}
{{- range $field, $value := dict "securityContext" $security "imagePullSecrets" .Values.imagePullSecrets "tolerations" .Values.tolerations }}
{{- with $value }}
{{ $field }}: {{- include "xprofiler.yaml" . | nindent 2 }}
{{- end }}
{{- end }}
{{- with include "xprofiler.textMap" .Values.nodeSelector }}
nodeSelector: {{- . | nindent 2 }}
{{- end }}
{{- end }}

{{/* "true" if `replicaCount: 0` has parked the release, which stops the gateway and the warmer too. Usage: include "xprofiler.parked" . */}}
{{- define "xprofiler.parked" -}}
{{- if not (or .Values.autoscaling.enabled (int .Values.replicaCount)) }}true{{ end }}
{{- end }}

{{/*
A hash of the spec of the Job in the calling file, for its name: a Job cannot be changed, and without Helm nothing
deletes the last one first. It renders that file again, as a draft with no hash.
Usage: include "xprofiler.jobHash" .
*/}}
{{- define "xprofiler.jobHash" -}}
{{- if not .draft }}
  {{- (include .Template.Name (merge (dict "draft" true) .) | fromYaml).spec | toJson | sha256sum }}
{{- end }}
{{- end }}
