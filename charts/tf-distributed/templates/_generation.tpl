{{/*
A hash of everything that the tasks see. It is in the names of the Jobs, whose pod templates cannot change:
an upgrade replaces all of them if the hash moves, and touches none if it does not.
Usage: include "tf-distributed.generation" .
*/}}
{{- define "tf-distributed.generation" -}}
{{- include "tf-distributed.checks" . }}
{{- /* Parsed, so that a template's comments and layout do not count. */}}
{{- $seen := list (include "tf-distributed.generation.files" (list . "x") | fromYaml) (include "tf-distributed.hooks.data" .) .Values.scheduling.queue }}
{{- if ne .Values.mode "servers" }}
{{- range $role, $_ := include "tf-distributed.roles" . | fromJson }}
{{- $seen = append $seen (include "tf-distributed.run.pod" (list $ $role "x") | fromYaml) }}
{{- end }}
{{- end }}
{{- range .Values.setup.repositories }}
{{- /* The branch may have moved, which no value shows. */}}
{{- if .forceUpdate }}{{ $seen = append $seen $.Release.Revision }}{{ end }}
{{- end }}
{{- toJson $seen | sha256sum | trunc 8 }}
{{- end }}

{{/*
The files at /opt/chart/run, as the data of a ConfigMap. plan.json is read by hooks/plan.py.
Usage: include "tf-distributed.generation.files" (list $ $generation)
*/}}
{{- define "tf-distributed.generation.files" -}}
{{- $generation := index . 1 }}
{{- with $root := first . }}
{{- $name := include "tf-distributed.fullname" . }}
{{- $replicas := omit (include "tf-distributed.roles" . | fromJson) "evaluator" }}
{{- $hostnames := dict }}
{{- range $role, $_ := $replicas }}
{{- $_ := set $hostnames $role (include "tf-distributed.roles.hostname" (list $root $role $generation)) }}
{{- end }}
{{- $bounds := dict }}
{{- range $metric, $limits := .Values.setup.bounds }}
{{- range $side, $limit := $limits }}
{{- $bounds = mergeOverwrite $bounds (dict $metric (dict $side (float64 $limit))) }}
{{- end }}
{{- end }}
{{- $plan := dict
  "generation" $generation
  "mode" .Values.mode
  "replicas" $replicas
  "hostnames" $hostnames
  "port" (include "tf-distributed.roles.port" . | int)
  "control_port" (int .Values.controlPort)
  "leader" (printf "%s-0" (include "tf-distributed.roles.leader" .))
  "leader_host" (printf "%s-leader" $name)
  "run_dir" (include "tf-distributed.runDir" .)
  "success_rule" .Values.run.successRule
  "backoff_limit" (int .Values.run.backoffLimit)
  "healthy_seconds" (dig "healthySeconds" 3600 .Values.run | int)
  "start_deadline_seconds" (int .Values.run.startDeadlineSeconds)
  "stop_grace_seconds" (int .Values.run.stopGraceSeconds)
  "frozen_seconds" (int .Values.run.frozenSeconds)
  "bounds" $bounds }}
{{- if eq .Values.mode "tpu" }}
{{- $_ := set $plan "tpu" (include "tf-distributed.tpu" . | fromJson) }}
{{- end }}
{{- $files := dict "plan.json" (toJson $plan) }}
{{- with include "tf-distributed.setup.plan" . }}
{{- $_ := set $files "setup.json" . }}
{{- end }}
{{- if .Values.script }}
{{- $_ := set $files "script.py" (.Values.script | trimPrefix "\ufeff" | replace "\r\n" "\n") }}
{{- else if not .Values.command }}
{{- range $path, $_ := .Files.Glob "files/examples/*.py" }}
{{- $_ := set $files (base $path) ($root.Files.Get $path) }}
{{- end }}
{{- end }}
{{- range $file, $text := $files }}
{{ $file }}: {{ toJson $text }}
{{- end }}
{{- end }}
{{- end }}
