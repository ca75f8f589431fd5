{{/* The Service, as other pods reach it. Usage: include "xprofiler.access.host" . */}}
{{- define "xprofiler.access.host" -}}
{{ include "xprofiler.fullname" . }}.{{ .Release.Namespace }}.svc:{{ int .Values.service.port }}
{{- end }}

{{/* What answers 200, with no password, when a viewer does. Usage: include "xprofiler.access.healthUrl" . */}}
{{- define "xprofiler.access.healthUrl" -}}
http://{{ include "xprofiler.access.host" . }}{{ include "xprofiler.pathPrefix" . }}/healthz
{{- end }}

{{/* Two lines: a command, and the URL that it opens. Usage: include "xprofiler.access.portForward" . */}}
{{- define "xprofiler.access.portForward" -}}
kubectl --namespace {{ .Release.Namespace }} port-forward service/{{ include "xprofiler.fullname" . }} 6006:{{ int .Values.service.port }}
http://127.0.0.1:6006{{ include "xprofiler.pathPrefix" . }}/#profile
{{- end }}

{{/* A hostname, checked and in lower case. Usage: include "xprofiler.access.hostname" (list "httpRoute.hostnames[0]" $value) */}}
{{- define "xprofiler.access.hostname" -}}
{{- $host := include "xprofiler.values.text" . | trim | lower }}
{{- $isName := regexMatch `^(\*\.)?[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$` $host }}
{{- if or (not $isName) (regexMatch `^[0-9.]+$` $host) (gt (len $host) 253) }}
{{- fail (printf "%s: %q is not a hostname. Give one such as profiles.example.com, with no scheme, port or path." (first .) $host) }}
{{- end }}
{{- $host }}
{{- end }}

{{/* `ingress.hosts`, checked, as a JSON list of {host, paths}. Usage: include "xprofiler.access.ingressHosts" . | fromJsonArray */}}
{{- define "xprofiler.access.ingressHosts" -}}
{{- $prefix := include "xprofiler.pathPrefix" . | default "/" }}
{{- $hosts := list }}
{{- range $i, $item := .Values.ingress.hosts }}
{{- $key := printf "ingress.hosts[%d]" $i }}
{{- if not (and (kindIs "map" $item) (empty (omit $item "host" "paths")) (kindIs "slice" ($item.paths | default list))) }}
{{- fail (printf "%s: write each item as {host: profiles.example.com}, with a list of `paths` if you need one." $key) }}
{{- end }}
{{- $paths := list }}
{{- range $item.paths | default (list (dict "path" $prefix)) }}
{{- if not (and (kindIs "map" .) (empty (omit . "path" "pathType")) (hasPrefix "/" (toString .path)) (has (.pathType | default "Prefix") (list "Prefix" "Exact" "ImplementationSpecific"))) }}
{{- fail (printf "%s.paths: write each item as {path: %s, pathType: Prefix}." $key $prefix) }}
{{- end }}
{{- $paths = append $paths (dict "path" .path "pathType" (.pathType | default "Prefix")) }}
{{- end }}
{{- $host := "" }}
{{- with $item.host }}
{{- $host = include "xprofiler.access.hostname" (list (print $key ".host") .) }}
{{- end }}
{{- $hosts = append $hosts (dict "host" $host "paths" $paths) }}
{{- else }}
{{- fail `ingress.hosts: give at least one, as [{host: profiles.example.com}], or [{host: ""}] for any.` }}
{{- end }}
{{- toJson $hosts }}
{{- end }}

{{/* The URLs that the values alone give away, as a JSON list. Usage: include "xprofiler.access.urls" . | fromJsonArray */}}
{{- define "xprofiler.access.urls" -}}
{{- $origins := list }}
{{- if .Values.ingress.enabled }}
{{- range include "xprofiler.access.ingressHosts" . | fromJsonArray }}
{{- if .host }}
{{- $origins = append $origins (print (ternary "http://" "https://" (empty $.Values.ingress.tls)) .host) }}
{{- end }}
{{- end }}
{{- end }}
{{- if .Values.httpRoute.enabled }}
{{- range .Values.httpRoute.hostnames }}
{{- $origins = append $origins (print "https://" (include "xprofiler.access.hostname" (list "httpRoute.hostnames" .))) }}
{{- end }}
{{- end }}
{{- $urls := list }}
{{- range uniq $origins }}
{{- $urls = append $urls (printf "%s%s/#profile" . (include "xprofiler.pathPrefix" $)) }}
{{- end }}
{{- toJson $urls }}
{{- end }}
