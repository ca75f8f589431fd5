{{/*
The release's full name. 42 characters leave room for "-evaluator-<generation>-<index>" in a pod's hostname.
Usage: include "tf-distributed.fullname" .
*/}}
{{- define "tf-distributed.fullname" -}}
{{- /* An aliased subchart has its alias as its name, which keeps two of them in one release apart. */}}
{{- $suffix := .Values.nameOverride | default (ternary "" .Chart.Name (eq .Chart.Name "tf-distributed")) }}
{{- $name := ternary .Release.Name (printf "%s-%s" .Release.Name $suffix) (has $suffix (list "" .Release.Name)) }}
{{- include "tf-distributed.values.dnsName" (list (.Values.fullnameOverride | default $name) 42) }}
{{- end }}

{{/* Usage: include "tf-distributed.serviceAccountName" . */}}
{{- define "tf-distributed.serviceAccountName" -}}
{{- .Values.serviceAccount.name | default (ternary (include "tf-distributed.fullname" .) "default" .Values.serviceAccount.create) }}
{{- end }}

{{/*
The labels that tell this run's pods from all others. No value changes them, since a selector is immutable and
new tasks find the old ones by them.
Usage: include "tf-distributed.selectorLabels" .
*/}}
{{- define "tf-distributed.selectorLabels" -}}
app.kubernetes.io/name: {{ .Chart.Name | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* The labels of an object. Pods go without the version, which alone is no reason to restart them. Usage: include "tf-distributed.labels" . */}}
{{- define "tf-distributed.labels" -}}
{{ include "tf-distributed.selectorLabels" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" | trunc 63 | trimSuffix "-" | quote }}
{{- end }}

{{/* What every object's metadata holds. Usage: include "tf-distributed.metadata" (list $ $name) */}}
{{- define "tf-distributed.metadata" -}}
name: {{ index . 1 | quote }}
namespace: {{ (first .).Release.Namespace | quote }}
labels:
  {{- include "tf-distributed.labels" (first .) | nindent 2 }}
{{- end }}

{{/* The run's folder on shared storage. Usage: include "tf-distributed.runDir" . */}}
{{- define "tf-distributed.runDir" -}}
/shared/{{ include "tf-distributed.fullname" . }}
{{- end }}
