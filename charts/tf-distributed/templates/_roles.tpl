{{/*
The roles of the run and their sizes, as JSON.
Usage: include "tf-distributed.roles" . | fromJson
*/}}
{{- define "tf-distributed.roles" -}}
{{- $mode := .Values.mode }}
{{- $roles := dict "worker" (int .Values.worker.replicas) }}
{{- if eq $mode "tpu" }}
{{- $hosts := (include "tf-distributed.tpu" . | fromJson).hosts }}
{{- $roles = ternary dict (dict "worker" (int $hosts)) (empty $hosts) }}
{{- end }}
{{- if or .Values.chief.enabled (has $mode (list "parameterServer" "tpu")) }}
{{- $_ := set $roles "chief" 1 }}
{{- end }}
{{- if and (int .Values.ps.replicas) (has $mode (list "parameterServer" "servers")) }}
{{- $_ := set $roles "ps" (int .Values.ps.replicas) }}
{{- end }}
{{- if .Values.evaluator.enabled }}
{{- $_ := set $roles "evaluator" 1 }}
{{- end }}
{{- toJson $roles }}
{{- end }}

{{/* The role whose task 0 leads the run. Usage: include "tf-distributed.roles.leader" . */}}
{{- define "tf-distributed.roles.leader" -}}
{{- hasKey (include "tf-distributed.roles" . | fromJson) "chief" | ternary "chief" "worker" }}
{{- end }}

{{/* TensorFlow's port. TPU hosts have a fixed one. Usage: include "tf-distributed.roles.port" . */}}
{{- define "tf-distributed.roles.port" -}}
{{- and (eq .Values.mode "tpu") .Values.tpu.slice.accelerator | empty | ternary (int .Values.port) 8470 }}
{{- end }}

{{/*
The name of a role's Job or StatefulSet.
Usage: include "tf-distributed.roles.workload" (list $ "worker" $generation)
*/}}
{{- define "tf-distributed.roles.workload" -}}
{{- include "tf-distributed.fullname" (first .) }}-{{ index . 1 }}
{{- if ne (first .).Values.mode "servers" }}-{{ index . 2 }}{{ end }}
{{- end }}

{{/*
The DNS name of a role's tasks, with {} for the index.
Usage: include "tf-distributed.roles.hostname" (list $ "worker" $generation)
*/}}
{{- define "tf-distributed.roles.hostname" -}}
{{- include "tf-distributed.roles.workload" . }}-{}.{{ include "tf-distributed.fullname" (first .) }}
{{- end }}

{{/*
"true" if a role runs the bundled server.
Usage: include "tf-distributed.roles.isServer" (list $ "worker")
*/}}
{{- define "tf-distributed.roles.isServer" -}}
{{- $values := (first .).Values }}
{{- $role := index . 1 }}
{{- $given := or (get $values $role).command (and (eq $values.mode "servers") (or $values.command $values.script)) }}
{{- if and (ne $values.mode "multiWorker") (has $role (list "worker" "ps")) (not $given) }}true{{ end }}
{{- end }}

{{/*
What a role runs, as a JSON list.
Usage: include "tf-distributed.roles.program" (list $ "worker")
*/}}
{{- define "tf-distributed.roles.program" -}}
{{- $values := (first .).Values }}
{{- $role := index . 1 }}
{{- $program := list }}
{{- $given := list (list "args" $values.args) }}
{{- if include "tf-distributed.roles.isServer" . }}
{{- $program = list "python3" "/opt/chart/hooks" "training.server" }}
{{- $given = list }}
{{- else if (get $values $role).command }}
{{- $given = list (list (printf "%s.command" $role) (get $values $role).command) }}
{{- else if $values.command }}
{{- $given = prepend $given (list "command" $values.command) }}
{{- else }}
{{- $example := eq $role "evaluator" | ternary "evaluator" (snakecase $values.mode) }}
{{- $program = list "python3" (printf "/opt/chart/run/%s.py" (empty $values.script | ternary $example "script")) }}
{{- end }}
{{- range $part := $given }}
{{- range $i, $word := index $part 1 }}
{{- $program = append $program (include "tf-distributed.values.literal" (list (printf "%s[%d]" (first $part) $i) $word)) }}
{{- end }}
{{- end }}
{{- toJson $program }}
{{- end }}
