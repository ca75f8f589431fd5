{{/* The release's full name, short enough to take a suffix. Usage: include "xprofiler.fullname" . */}}
{{- define "xprofiler.fullname" -}}
{{- $chart := .Values.nameOverride | default .Chart.Name }}
{{- $name := ternary .Release.Name (printf "%s-%s" .Release.Name $chart) (contains $chart .Release.Name) }}
{{- include "xprofiler.values.dnsName" (list (.Values.fullnameOverride | default $name) 48) }}
{{- end }}

{{/* Usage: include "xprofiler.serviceAccountName" . */}}
{{- define "xprofiler.serviceAccountName" -}}
{{- .Values.serviceAccount.name | default (ternary (include "xprofiler.fullname" .) "default" .Values.serviceAccount.create) }}
{{- end }}

{{/* The labels that tell this release's pods from all others. Usage: include "xprofiler.selectorLabels" . */}}
{{- define "xprofiler.selectorLabels" -}}
app.kubernetes.io/name: {{ .Values.nameOverride | default .Chart.Name | trunc 63 | trimSuffix "-" | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* The labels of an object. Pods go without the version, which alone is no reason to restart them. Usage: include "xprofiler.labels" . */}}
{{- define "xprofiler.labels" -}}
{{ include "xprofiler.selectorLabels" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" | trunc 63 | trimSuffix "-" | quote }}
{{- end }}

{{/* What the spec of every pod starts with. Usage: include "xprofiler.podDefaults" . */}}
{{- define "xprofiler.podDefaults" -}}
enableServiceLinks: false
securityContext: {{ .Values.podSecurityContext | default dict | toJson }}
imagePullSecrets: {{ .Values.imagePullSecrets | default list | toJson }}
tolerations: {{ .Values.tolerations | default list | toJson }}
nodeSelector:
  {{- include "xprofiler.values.textMap" (list "nodeSelector" .Values.nodeSelector) | nindent 2 }}
{{- end }}

{{/* What every hook container has, but for its name and mounts. Usage: include "xprofiler.hookContainer" . */}}
{{- define "xprofiler.hookContainer" -}}
{{ include "xprofiler.values.image" (list . "hooks.image" .Values.hooks.image) }}
command: [python3, -u, /opt/chart/hooks]
env: {{ include "xprofiler.values.env" (list (list "hooks.env" .Values.hooks.env)) }}
resources: {{ .Values.hooks.resources | default dict | toJson }}
securityContext: {{ .Values.securityContext | default dict | toJson }}
terminationMessagePolicy: FallbackToLogsOnError
{{- end }}
