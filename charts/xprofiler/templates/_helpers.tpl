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
  {{- include "xprofiler.values.labels" (list "nodeSelector" .Values.nodeSelector) | nindent 2 }}
{{- end }}

{{/* What every hook container has, but for its name and mounts. Usage: include "xprofiler.hookContainer" . */}}
{{- define "xprofiler.hookContainer" -}}
{{ include "xprofiler.hookContainerWith" (list . dict dict) }}
{{- end }}

{{/* The same, with the chart's variables and the user's. Usage: include "xprofiler.hookContainerWith" (list $ $ours .Values.env) */}}
{{- define "xprofiler.hookContainerWith" -}}
{{- $root := first . -}}
{{ include "xprofiler.values.image" (list $root "hooks.image" $root.Values.hooks.image) }}
command: [python3, -u, /opt/chart/hooks]
env: {{ include "xprofiler.values.env" (list (list "defaults" (index . 1)) (list "env" (index . 2)) (list "hooks.env" $root.Values.hooks.env)) }}
resources: {{ $root.Values.hooks.resources | default dict | toJson }}
securityContext: {{ $root.Values.securityContext | default dict | toJson }}
terminationMessagePolicy: FallbackToLogsOnError
{{- end }}

{{/* The metadata of a component's object. Usage: include "xprofiler.metadata" (list $ "-gateway" "gateway") */}}
{{- define "xprofiler.metadata" -}}
name: {{ include "xprofiler.fullname" (first .) }}{{ index . 1 }}
namespace: {{ (first .).Release.Namespace | quote }}
labels:
  {{- include "xprofiler.labels" (first .) | nindent 2 }}
  app.kubernetes.io/component: {{ index . 2 }}
{{- end }}

{{/* The labels that select a component's pods. Usage: include "xprofiler.componentLabels" (list $ "gateway") */}}
{{- define "xprofiler.componentLabels" -}}
{{ include "xprofiler.selectorLabels" (first .) }}
app.kubernetes.io/component: {{ index . 1 }}
{{- end }}

{{/* `pathPrefix` as "" or "/a/b". Usage: include "xprofiler.pathPrefix" . */}}
{{- define "xprofiler.pathPrefix" -}}
{{- range .Values.pathPrefix | default "" | trim | splitList "/" | compact }}
{{- if not (regexMatch "^[a-zA-Z0-9][-_.~a-zA-Z0-9]*$" .) }}
{{- fail (printf "pathPrefix: %q is not a plain path. Use letters, digits and - _ . ~ between slashes, as in /team-a/profiles." $.Values.pathPrefix) }}
{{- end }}
{{- printf "/%s" . }}
{{- end }}
{{- end }}

{{/* Changes with the code that the viewer's and the gateway's sidecars run. Usage: include "xprofiler.sidecarChecksum" . */}}
{{- define "xprofiler.sidecarChecksum" -}}
{{- printf "%s%s" (.Files.Glob "files/hooks/*.py").AsConfig (.Files.Glob "files/hooks/viewer/*.py").AsConfig | sha256sum }}
{{- end }}

{{/* "true" if `replicaCount: 0` has parked the release, which stops the gateway and the warmer too. Usage: include "xprofiler.parked" . */}}
{{- define "xprofiler.parked" -}}
{{- if not (or .Values.autoscaling.enabled (int .Values.replicaCount)) }}true{{ end }}
{{- end }}
