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

{{/* `proxy.configUrl`, checked. Usage: include "xprofiler.proxy.configUrl" . */}}
{{- define "xprofiler.proxy.configUrl" -}}
{{- $url := trim .Values.proxy.configUrl }}
{{- if not (regexMatch "^https?://[^\\s/@]+(/\\S*)?$" $url) }}
{{- fail "proxy.configUrl: give an https:// URL with no spaces and no password. For gs://bucket/file, use https://storage.googleapis.com/bucket/file." }}
{{- end }}
{{- $url }}
{{- end }}

{{/*
Two agents on one node can be given one id. Within a namespace the register hook would see that and refuse, so
apart is only preferred. It cannot look into other namespaces, so there apart is required.
Usage: include "xprofiler.proxy.antiAffinity" .
*/}}
{{- define "xprofiler.proxy.antiAffinity" -}}
requiredDuringSchedulingIgnoredDuringExecution:
  - topologyKey: kubernetes.io/hostname
    labelSelector:
      matchLabels: {xprofiler/proxy-endpoint: request-endpoint}
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: [{{ .Release.Namespace | quote }}]}
preferredDuringSchedulingIgnoredDuringExecution:
  - weight: 100
    podAffinityTerm:
      topologyKey: kubernetes.io/hostname
      labelSelector:
        matchLabels: {xprofiler/proxy-endpoint: request-endpoint}
{{- end }}
