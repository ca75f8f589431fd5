{{/*
The TPU as JSON. `kind` is cloud, endpoints (given, or injected if there are none), target or slice.
Usage: include "tf-distributed.tpu" . | fromJson
*/}}
{{- define "tf-distributed.tpu" -}}
{{- with .Values.tpu }}
{{- $name := .name | default "" | trim }}
{{- if gt (list $name .endpoints (or .slice.accelerator .slice.topology) | compact | len) 1 }}
{{- fail "tpu: name, endpoints and slice each choose a TPU. Give one of them." }}
{{- end }}
{{- $tpu := dict "kind" "endpoints" "coordinator" (.coordinator.name | default "") "coordinator_address" (.coordinator.address | default "") }}
{{- if or .slice.accelerator .slice.topology }}
{{- $tpu = mergeOverwrite $tpu (include "tf-distributed.tpu.slice" .slice | fromJson) }}
{{- else if or (not $name) (hasPrefix "grpc://" $name) }}
{{- $endpoints := list }}
{{- range regexSplit `[,\s]+` (.endpoints | default $name | join ",") -1 | compact }}
{{- if not (regexMatch `^(grpc://)?([\w.-]+|\[[0-9a-fA-F:]+\])(:[0-9]{1,5})?$` .) }}
{{- fail (printf "tpu.endpoints: %q is not grpc://host:port." .) }}
{{- end }}
{{- $endpoints = append $endpoints . }}
{{- end }}
{{- $_ := set $tpu "endpoints" $endpoints }}
{{- else if or (eq $name "local") (regexMatch "[:/]" $name) }}
{{- $tpu = mergeOverwrite $tpu (dict "kind" "target" "name" $name) }}
{{- else }}
{{- if not (and .project (regexMatch "^[a-z]+-[a-z]+[0-9]+-[a-z0-9]+$" (.zone | default ""))) }}
{{- fail (printf "tpu.project, tpu.zone: finding the TPU %q takes a project, and a zone such as us-central1-b. The zone is %q." $name (.zone | default "")) }}
{{- end }}
{{- $project := include "tf-distributed.values.text" (list "tpu.project" .project) }}
{{- $tpu = mergeOverwrite $tpu (dict "kind" "cloud" "name" $name "project" $project "zone" .zone) }}
{{- end }}
{{- if and $tpu.coordinator_address (not (and $tpu.coordinator (regexMatch `^\S+:[0-9]+$` $tpu.coordinator_address))) }}
{{- fail "tpu.coordinator.address: write it as host:port, and give tpu.coordinator.name too." }}
{{- end }}
{{- if or (eq $tpu.coordinator "worker") (and $tpu.coordinator (eq $tpu.kind "target")) }}
{{- fail "tpu.coordinator.name: it cannot be `worker`, and a target that is not gRPC has no cluster to add it to." }}
{{- end }}
{{- toJson $tpu }}
{{- end }}
{{- end }}

{{/* Usage: include "tf-distributed.tpu.isCloudTpu" . */}}
{{- define "tf-distributed.tpu.isCloudTpu" -}}
{{- if and (eq .Values.mode "tpu") (eq (include "tf-distributed.tpu" . | fromJson).kind "cloud") }}true{{ end }}
{{- end }}

{{/* The container that looks a Cloud TPU up. Usage: include "tf-distributed.tpu.discoveryContainer" (list $ $fixedEnv) */}}
{{- define "tf-distributed.tpu.discoveryContainer" -}}
{{- with first . -}}
- name: discovery
  {{- include "tf-distributed.pod.hookContainer" $ | nindent 2 }}
  args:
    - tpu.discover
    {{- range $key, $value := pick (include "tf-distributed.tpu" . | fromJson) "name" "project" "zone" }}
    - {{ include "tf-distributed.values.literal" (list $key (printf "--%s=%s" $key $value)) | toJson }}
    {{- end }}
    - {{ printf "--api-url=%s" .Values.tpu.apiUrl | toJson }}
    - --timeout-seconds={{ int .Values.tpu.timeoutSeconds }}
    - --output=/opt/chart/state/tpu-endpoints
  volumeMounts:
    {{- include "tf-distributed.pod.codeMounts" . | nindent 4 }}
{{- end }}
{{- end }}
