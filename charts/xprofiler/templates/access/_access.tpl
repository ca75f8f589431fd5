{{/* `pathPrefix` as "" or "/a/b". Usage: include "xprofiler.pathPrefix" . */}}
{{- define "xprofiler.pathPrefix" -}}
{{- range .Values.pathPrefix | default "" | trim | splitList "/" | compact }}/{{ . }}{{ end }}
{{- end }}

{{/* The Service, as other pods reach it. Usage: include "xprofiler.access.host" . */}}
{{- define "xprofiler.access.host" -}}
{{ include "xprofiler.fullname" . }}.{{ .Release.Namespace }}.svc:{{ int .Values.service.port }}
{{- end }}

{{/*
"true" if every pod may reach the Service. Only the user knows where an ingress controller's or a load balancer's traffic comes from.
Usage: include "xprofiler.access.isOpen" .
*/}}
{{- define "xprofiler.access.isOpen" -}}
{{- $exposed := or .Values.ingress.enabled .Values.httpRoute.enabled (ne .Values.service.type "ClusterIP") }}
{{- if or (not .Values.networkPolicy.enabled) (and $exposed (not .Values.networkPolicy.from)) }}true{{ end }}
{{- end }}

{{/* Two lines: a command, and the URL that it opens. Usage: include "xprofiler.access.portForward" . */}}
{{- define "xprofiler.access.portForward" -}}
kubectl --namespace {{ .Release.Namespace }} port-forward service/{{ include "xprofiler.fullname" . }} 6006:{{ int .Values.service.port }}
http://127.0.0.1:6006{{ include "xprofiler.pathPrefix" . }}/#profile
{{- end }}

{{/* The URLs that the values alone give away, one a line. Usage: include "xprofiler.access.urls" . */}}
{{- define "xprofiler.access.urls" -}}
{{- $page := print (include "xprofiler.pathPrefix" .) "/#profile" }}
{{- $urls := list }}
{{- range ternary .Values.ingress.hosts list .Values.ingress.enabled }}
  {{- with .host }}
    {{- $urls = append $urls (print (empty $.Values.ingress.tls | ternary "http://" "https://") (trim . | lower) $page) }}
  {{- end }}
{{- end }}
{{- range ternary .Values.httpRoute.hostnames list .Values.httpRoute.enabled }}
  {{- $urls = append $urls (print "https://" (trim . | lower) $page) }}
{{- end }}
{{- uniq $urls | join "\n" }}
{{- end }}
