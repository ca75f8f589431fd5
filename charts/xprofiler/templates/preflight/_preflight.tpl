{{/*
When the bucket is checked, or nothing if it is not. Workload Identity and IRSA go by the ServiceAccount's name, so the
check must run under the viewer's own, which the chart may have yet to make. The viewers start even if they cannot read.
Usage: include "xprofiler.preflight.events" .
*/}}
{{- define "xprofiler.preflight.events" -}}
{{- if and .Values.preflight.enabled (has (include "xprofiler.logdir.scheme" .) (list "gs" "s3")) }}
  {{- and .Values.serviceAccount.create (not .Values.credentials.secretName) | ternary "post-install,post-upgrade" "pre-install,pre-upgrade" }}
{{- end }}
{{- end }}
