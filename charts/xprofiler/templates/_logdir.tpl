{{/*
`logdir` in parts, as JSON: scheme, source (the claim or bucket) and path.
Usage: include "xprofiler.logdir" . | fromJson
*/}}
{{- define "xprofiler.logdir" -}}
{{- $given := .Values.logdir | default "" | trim }}
{{- if not (regexMatch "^(?i)(gs|pvc)://[^/]" $given) }}
{{- fail (printf "logdir: %q is not a place that the viewer can read. Use gs://bucket/path or pvc://claim/path." $given) }}
{{- end }}
{{- $url := splitn "://" 2 $given }}
{{- $parts := splitList "/" $url._1 | compact }}
{{- dict "scheme" (lower $url._0) "source" (first $parts) "path" (rest $parts | join "/") | toJson }}
{{- end }}
