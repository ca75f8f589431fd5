{{- if and .Values.readyCheck.enabled (not (include "xprofiler.parked" .)) }}
{{- $service := include "xprofiler.fullname" . }}
{{- $selector := list }}
{{- range $key, $value := include "xprofiler.selectorLabels" . | fromYaml }}
{{- $selector = append $selector (printf "%s=%s" $key $value) }}
{{- end }}
{{- $seconds := int .Values.readyCheck.timeoutSeconds }}
{{- $args := list "status.ready"
  (print "--namespace=" .Release.Namespace)
  (print "--service=" $service)
  (print "--selector=" (join "," $selector))
  (print "--health-url=" (include "xprofiler.access.healthUrl" .))
  (print "--timeout=" $seconds) }}
{{- $ways := include "xprofiler.access.urls" . | fromJsonArray }}
{{- if .Values.proxy.enabled }}
{{- $args = append $args "--proxy" }}
{{- else if not $ways }}
{{- $ways = include "xprofiler.access.portForward" . | splitList "\n" }}
{{- end }}
{{- range $ways }}
{{- $args = append $args (print "--open=" .) }}
{{- end }}
{{ include "xprofiler.status.job" (dict "root" . "suffix" "-ready" "args" $args "seconds" $seconds
  "events" "post-install,post-upgrade,post-rollback" "code" (print $service "-hooks")) }}
{{- end }}
