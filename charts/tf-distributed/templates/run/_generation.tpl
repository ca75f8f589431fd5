{{/*
A hash of everything that the tasks see. It is in the names of the Jobs, whose pod templates cannot change:
an upgrade replaces all of them if the hash moves, and touches none if it does not.
Usage: include "tf-distributed.generation" .
*/}}
{{- define "tf-distributed.generation" -}}
{{- $seen := list (include "tf-distributed.generation.files" (list . "x") | fromYaml) (include "tf-distributed.hooks.data" .) }}
{{- range $role, $_ := include "tf-distributed.roles" . | fromJson }}
{{- /* Parsed, so that a template's comments and layout do not count. */}}
{{- $seen = append $seen (include "tf-distributed.pod" (list $ $role "x") | fromYaml) }}
{{- end }}
{{- toJson $seen | sha256sum | trunc 8 }}
{{- end }}

{{/*
The files at /opt/chart/run, as the data of a ConfigMap.
Usage: include "tf-distributed.generation.files" (list $ $generation)
*/}}
{{- define "tf-distributed.generation.files" -}}
{{- $generation := index . 1 }}
{{- with first . }}
{{- $name := include "tf-distributed.fullname" . }}
{{- $replicas := omit (include "tf-distributed.roles" . | fromJson) "evaluator" }}
{{- $hostnames := dict }}
{{- range $role, $_ := $replicas }}
{{- $_ := set $hostnames $role (printf "%s-{}.%s" (include "tf-distributed.roles.jobName" (list (first $) $role $generation)) $name) }}
{{- end }}
{{- $plan := dict
  "generation" $generation
  "mode" .Values.mode
  "replicas" $replicas
  "hostnames" $hostnames
  "port" (int .Values.port)
  "control_port" (int .Values.controlPort)
  "leader" (printf "%s-0" (include "tf-distributed.roles.leader" .))
  "leader_host" (printf "%s-leader" $name)
  "success_rule" .Values.run.successRule
  "backoff_limit" (int .Values.run.backoffLimit)
  "start_deadline_seconds" (int .Values.run.startDeadlineSeconds)
  "stop_grace_seconds" (int .Values.run.stopGraceSeconds)
  "frozen_seconds" (int .Values.run.frozenSeconds) -}}
plan.json: {{ toJson $plan | toJson }}
script.py: {{ .Values.script | default (.Files.Get "files/examples/multi_worker.py") | toJson }}
{{- end }}
{{- end }}
