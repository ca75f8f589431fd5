{{/*
Fail, with every problem at once, for values that the schema accepts but that cannot work together.
Usage: include "tf-distributed.checks" .
*/}}
{{- define "tf-distributed.checks" -}}
{{- $problems := list }}
{{- range $area := list "cluster" "run" "names" }}
{{- $problems = concat $problems (include (printf "tf-distributed.checks.%s" $area) $ | splitList "\n" | compact) }}
{{- end }}
{{- if $problems }}
{{- fail (printf "\n%s" (join "\n" $problems)) }}
{{- end }}
{{- end }}

{{- define "tf-distributed.checks.cluster" -}}
{{- $roles := include "tf-distributed.roles" . | fromJson }}
{{- $tasks := add ($roles.worker | default 0) ($roles.ps | default 0) }}
{{- /* Linux allows a variable 128 KiB. An address takes up to 50 bytes of TF_CONFIG, and a name up to 115. */}}
{{- $limit := eq .Values.mode "multiWorker" | ternary 2500 1100 }}
{{- if gt $tasks $limit }}
worker.replicas: {{ $tasks }} tasks do not fit in TF_CONFIG. Mode {{ .Values.mode }} takes at most {{ $limit }}, parameter servers included.
{{- end }}
{{- if and (eq .Values.mode "parameterServer") (not $roles.ps) }}
ps.replicas: mode parameterServer needs at least 1.
{{- end }}
{{- if and (ne .Values.mode "tpu") (or .Values.tpu.name .Values.tpu.endpoints .Values.tpu.slice.accelerator) }}
tpu: mode {{ .Values.mode }} uses no TPU. Set mode to tpu.
{{- end }}
{{- if and (ne .Values.mode "servers") (or .Values.servers.legacyFlags .Values.servers.taskServices .Values.servers.loadBalancer.enabled) }}
servers: these values are for mode servers, and mode is {{ .Values.mode }}.
{{- end }}
{{- if eq .Values.mode "servers" }}
{{- if or .Values.chief.enabled .Values.evaluator.enabled }}
chief.enabled, evaluator.enabled: mode servers has only workers and ps. Turn these off.
{{- end }}
{{- if or (include "tf-distributed.setup.plan" .) .Values.setup.bounds (int .Values.run.deadlineSeconds) }}
setup, run.deadlineSeconds: mode servers has no run to set up or end. Use only setup.scratch and setup.credentials.
{{- end }}
{{- if and .Values.servers.loadBalancer.enabled (not .Values.servers.loadBalancer.sourceRanges) }}
servers.loadBalancer.sourceRanges: the servers have no login and run any code they are sent. List the ranges to admit, such as 203.0.113.0/24.
{{- end }}
{{- else if and (ne .Values.run.successRule "chief") (or (not $roles.worker) (include "tf-distributed.roles.isServer" (list . "worker"))) }}
run.successRule: {{ .Values.run.successRule }} waits for a worker to exit, which none does in mode {{ .Values.mode }}. Use chief.
{{- end }}
{{- if eq (include "tf-distributed.roles.port" . | int) (int .Values.controlPort) }}
controlPort: {{ int .Values.controlPort }} is TensorFlow's port too. Choose another.
{{- end }}
{{- end }}

{{- define "tf-distributed.checks.run" -}}
{{- /* A release holds the script twice, and `kubectl apply` keeps a copy in an annotation of at most 256 KiB. */}}
{{- if gt (len (toJson .Values.script)) 200000 }}
script: it is too large for a release, which takes 200,000 bytes. Put it in the image or in setup.repositories.
{{- end }}
{{- if regexMatch `^[\w./~-]+\.py$` (.Values.script | default "") }}
script: {{ quote .Values.script }} is a file's name, and its text is needed. Use --set-file script={{ .Values.script }}.
{{- end }}
{{- if and .Values.run.suspend .Values.scheduling.queue }}
run.suspend: Kueue suspends and resumes the Jobs of scheduling.queue. Deactivate their Workloads instead.
{{- end }}
{{- if and .Values.storage.existingClaim .Values.storage.hostPath }}
storage.existingClaim, storage.hostPath: /shared is one or the other. Remove one.
{{- end }}
{{- if and (not .Values.storage.enabled) (or .Values.storage.existingClaim .Values.storage.hostPath) }}
storage.enabled: it is false, so the claim or host path would go unused. Turn it on.
{{- end }}
{{- if and (eq .Values.mode "tpu") .Values.tpu.slice.accelerator (include "tf-distributed.storage.onOneNode" .) }}
storage.accessMode: a slice and its coordinator span nodes, which ReadWriteOnce cannot. Use ReadWriteMany, storage.existingClaim, or storage.enabled=false.
{{- end }}
{{- with .Values.capture.schedule }}
{{- if not (regexMatch `^(@(yearly|annually|monthly|weekly|daily|midnight|hourly)|@every \w+|[\w*/,?-]+( +[\w*/,?-]+){4})$` .) }}
capture.schedule: {{ quote . }} is not a cron schedule. Write five fields, such as "*/30 * * * *".
{{- end }}
{{- end }}
{{- with .Values.capture.logdir }}
{{- if not (regexMatch "^(/|gs://)" .) }}
capture.logdir: TensorFlow cannot write a profile to {{ quote . }}. Use a path in /shared, or gs://bucket/path.
{{- end }}
{{- end }}
{{- end }}

{{/* Only the names that these values put to use are taken: without set-up, a user may have a /data of their own. */}}
{{- define "tf-distributed.checks.names" -}}
{{- $volumes := list "hooks" "run" "state" "shared" "shm" }}
{{- $paths := list "/opt/chart/hooks" "/opt/chart/run" "/opt/chart/state" "/shared" "/dev/shm" }}
{{- if include "tf-distributed.setup.hasScratch" . }}
{{- $volumes = append $volumes "scratch" }}
{{- $paths = append $paths "/data" }}
{{- end }}
{{- if .Values.setup.credentials.secretName }}
{{- $volumes = append $volumes "credentials" }}
{{- $paths = append $paths "/opt/chart/credentials" }}
{{- end }}
{{- range $i, $repository := .Values.setup.repositories }}
{{- if $repository.secretName }}
{{- $volumes = append $volumes (printf "git-%d" $i) }}
{{- $paths = append $paths (printf "/opt/chart/git/%d" $i) }}
{{- end }}
{{- end }}
{{- if ne .Values.mode "servers" }}
{{- $volumes = append $volumes "gate" }}
{{- end }}
{{- range $i, $volume := .Values.volumes }}
{{- if has $volume.name $volumes }}
volumes[{{ $i }}].name: {{ quote $volume.name }} is taken. Choose a name other than {{ join ", " $volumes }}.
{{- end }}
{{- $volumes = append $volumes $volume.name | uniq }}
{{- end }}
{{- $instead := dict "/shared" "To put your own volume there, use storage.existingClaim or storage.hostPath." "/dev/shm" "To size it, use shmSize." "/data" "To choose what backs it, use setup.scratch." }}
{{- range $i, $mount := .Values.volumeMounts }}
{{- $path := clean (toString $mount.mountPath) }}
{{- if has $path $paths }}
volumeMounts[{{ $i }}].mountPath: {{ $path }} is taken. {{ get $instead $path | default "Choose another." }}
{{- end }}
{{- $paths = append $paths $path }}
{{- if not (has $mount.name $volumes) }}
volumeMounts[{{ $i }}].name: there is no volume {{ quote $mount.name }}. Add it to volumes.
{{- end }}
{{- end }}
{{- if ne .Values.mode "servers" }}
{{- $layers := dict "env" .Values.env }}
{{- range $role, $_ := include "tf-distributed.roles" . | fromJson }}
{{- $_ := set $layers (printf "%s.env" $role) (get $.Values $role).env }}
{{- end }}
{{- range $key, $variables := $layers }}
{{- range include "tf-distributed.values.env" (list (list $key $variables)) | fromJsonArray }}
{{- if and (eq .name "JOB_COMPLETION_INDEX") (hasKey . "value") }}
{{ $key }}.JOB_COMPLETION_INDEX: Kubernetes tells each task its index in this variable. Remove it.
{{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
