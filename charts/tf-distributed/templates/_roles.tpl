{{/*
The roles of the run and their sizes, as JSON.
Usage: include "tf-distributed.roles" . | fromJson
*/}}
{{- define "tf-distributed.roles" -}}
{{- dict "worker" (int .Values.worker.replicas) | toJson }}
{{- end }}

{{/* The role whose task 0 leads the run. Usage: include "tf-distributed.roles.leader" . */}}
{{- define "tf-distributed.roles.leader" -}}
{{- hasKey (include "tf-distributed.roles" . | fromJson) "chief" | ternary "chief" "worker" }}
{{- end }}

{{/*
The name of a role's Job. Task i is at <this>-<i>.<full name>.
Usage: include "tf-distributed.roles.jobName" (list $ "worker" $generation)
*/}}
{{- define "tf-distributed.roles.jobName" -}}
{{- include "tf-distributed.fullname" (first .) }}-{{ index . 1 }}-{{ index . 2 }}
{{- end }}

{{/*
What a role runs, as a JSON list.
Usage: include "tf-distributed.roles.program" (list $ "worker") | fromJsonArray
*/}}
{{- define "tf-distributed.roles.program" -}}
{{- $values := (first .).Values }}
{{- $role := index . 1 }}
{{- $parts := list (list "" (list "python3" "-u" "/opt/chart/run/script.py")) }}
{{- if (get $values $role).command }}
{{- $parts = list (list (printf "%s.command" $role) (get $values $role).command) }}
{{- else if $values.command }}
{{- $parts = list (list "command" $values.command) }}
{{- end }}
{{- $program := list }}
{{- range $part := append $parts (list "args" $values.args) }}
{{- range $i, $word := index $part 1 }}
{{- $program = append $program (include "tf-distributed.values.literal" (list (printf "%s[%d]" (first $part) $i) $word)) }}
{{- end }}
{{- end }}
{{- toJson $program }}
{{- end }}
