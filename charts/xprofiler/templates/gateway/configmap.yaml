{{- if .Values.gateway.enabled }}
{{- $name := include "xprofiler.fullname" . }}
{{- $settings := dict
  "name" $name
  "namespace" .Release.Namespace
  "prefix" (include "xprofiler.pathPrefix" .)
  "auth" (not (empty .Values.auth.secretName))
  "cacheMiB" (int .Values.gateway.cacheMiB)
  "prewarm" .Values.prewarm.enabled
  "Template" .Template }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-gateway
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "xprofiler.labels" . | nindent 4 }}
    app.kubernetes.io/component: gateway
data:
  nginx.conf: |
    {{- tpl (.Files.Get "files/gateway/nginx.conf") $settings | trim | nindent 4 }}
  start.sh: |
    {{- .Files.Get "files/gateway/start.sh" | trim | nindent 4 }}
{{- end }}
