{{/* The component that the Service leads to. Usage: include "xprofiler.gateway.front" . */}}
{{- define "xprofiler.gateway.front" -}}
{{- if and .Values.auth.secretName (not .Values.gateway.enabled) }}
{{- fail "auth.secretName: it is the gateway that asks for the password. Set gateway.enabled=true." }}
{{- end }}
{{- ternary "gateway" "viewer" .Values.gateway.enabled }}
{{- end }}

{{/* The data of its ConfigMap. Usage: include "xprofiler.gateway.files" . */}}
{{- define "xprofiler.gateway.files" -}}
{{- $settings := dict
  "name" (include "xprofiler.fullname" .)
  "namespace" .Release.Namespace
  "prefix" (include "xprofiler.pathPrefix" .)
  "auth" (not (empty .Values.auth.secretName))
  "cacheMiB" (int .Values.gateway.cacheMiB)
  "prewarm" .Values.prewarm.enabled
  "Template" .Template }}
{{- dict "nginx.conf" (tpl (.Files.Get "files/gateway/nginx.conf") $settings) "start.sh" (.Files.Get "files/gateway/start.sh") | toYaml }}
{{- end }}
