{{- if include "xprofiler.claim.checked" . }}
{{- $service := include "xprofiler.fullname" . }}
{{- $args := list "status.claim" (include "xprofiler.claim.name" .)
  (print "--namespace=" .Release.Namespace)
  (print "--release=" .Release.Name)
  (print "--service=" $service) }}
{{- if .Values.followClaim }}
{{- $args = append $args (print "--follow=" (include "xprofiler.claim.label" .)) }}
{{- end }}
{{- $viewers := int (ternary .Values.autoscaling.minReplicas .Values.replicaCount .Values.autoscaling.enabled) }}
{{- if or (gt $viewers 1) (and .Values.gateway.enabled .Values.prewarm.enabled) }}
{{- $args = append $args "--several-pods" }}
{{- end }}
{{- if .Release.IsUpgrade }}
{{- $args = append $args "--upgrade" }}
{{- end }}
{{- /* Under an umbrella chart, another subchart may be about to create the claim. */}}
{{- if or (not .Chart.IsRoot) (not .Values.preflight.enabled) }}
{{- $args = append $args "--may-be-missing" }}
{{- end }}
{{ include "xprofiler.status.job" (dict "root" . "suffix" "-claim" "args" $args "seconds" 120
  "events" "pre-install,pre-upgrade" "code" (print $service "-claim")) }}
{{- end }}
