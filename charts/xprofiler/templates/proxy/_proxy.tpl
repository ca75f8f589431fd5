{{/* The name of the proxy's objects. A StatefulSet's may have 52 characters. Usage: include "xprofiler.proxy.name" . */}}
{{- define "xprofiler.proxy.name" -}}
{{- include "xprofiler.values.dnsName" (list (printf "%s-proxy" (include "xprofiler.fullname" .)) 52) }}
{{- end }}

{{/* The metadata that they share. Usage: include "xprofiler.proxy.metadata" . */}}
{{- define "xprofiler.proxy.metadata" -}}
name: {{ include "xprofiler.proxy.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "xprofiler.labels" . | nindent 2 }}
  app.kubernetes.io/component: proxy
{{- end }}

{{/* `proxy.region`, checked. Usage: include "xprofiler.proxy.region" . */}}
{{- define "xprofiler.proxy.region" -}}
{{- $region := .Values.proxy.region | default "" | trim | lower }}
{{- if regexMatch "^[a-z]+-[a-z]+[0-9]+-[a-z0-9]+$" $region }}
{{- fail (printf "proxy.region: %q is a zone. Use its region, %s." .Values.proxy.region (regexReplaceAll "-[a-z0-9]+$" $region "")) }}
{{- else if not (regexMatch "^[a-z]+(-[a-z]+[0-9]+)?$" $region) }}
{{- fail (printf "proxy.region: %q is not a region. Give the cluster's, such as us-central1." (.Values.proxy.region | default "")) }}
{{- end }}
{{- $region }}
{{- end }}

{{/* The labels that `xprofiler list --gke` looks for on the Service, as YAML. Usage: include "xprofiler.proxy.serviceLabels" . */}}
{{- define "xprofiler.proxy.serviceLabels" -}}
{{- with .Values.proxy.cliZone }}
{{- $zone := . | trim | lower }}
{{- if not (regexMatch "^[a-z]+-[a-z]+[0-9]+-[a-z0-9]+$" $zone) }}
{{- fail (printf "proxy.cliZone: %q is not a zone. Give one such as us-central1-a." .) }}
{{- end }}
{{- if $.Values.proxy.enabled -}}
role: xprofiler-proxy-service
instance: {{ include "xprofiler.fullname" $ | quote }}
zone: {{ $zone }}
{{- end }}
{{- end }}
{{- end }}
