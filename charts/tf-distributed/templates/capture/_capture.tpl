{{/* "true" if there is a capture CronJob: the run must have workers of its own. Usage: include "tf-distributed.capture.enabled" . */}}
{{- define "tf-distributed.capture.enabled" -}}
{{- $reachable := or .Values.storage.enabled .Values.capture.logdir }}
{{- if and .Values.capture.enabled $reachable (include "tf-distributed.roles" . | fromYaml).worker }}true{{ end }}
{{- end }}
