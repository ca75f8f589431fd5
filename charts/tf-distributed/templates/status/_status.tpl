{{/* "true" if the run has a reporter, which needs an account of its own. Usage: include "tf-distributed.hasStatus" . */}}
{{- define "tf-distributed.hasStatus" -}}
{{- if and (include "tf-distributed.hasUpgradeHook" .) (dig "enabled" true (.Values.status | default dict)) }}true{{ end }}
{{- end }}

{{/*
The name of the reporter's Job. A Job's pod cannot change, and a value or a release may change this one and no task's.
So the name also has a hash of the pod, from a draft.
Usage: include "tf-distributed.status.job" (dict "root" $ "generation" $generation)
*/}}
{{- define "tf-distributed.status.job" -}}
{{- if .root.draft }}draft{{ else }}
  {{- $draft := include (print .root.Template.BasePath "/status/job.yaml") (merge (dict "draft" true) .root) | fromYaml }}
  {{- include "tf-distributed.fullname" .root }}-status-{{ .generation }}-{{ toJson $draft.spec.template | sha256sum | trunc 4 }}
{{- end }}
{{- end }}

{{/*
The resources of the reporter and of a copy. A namespace that wants more than these will have had hooks.resources.limits set.
Usage: include "tf-distributed.status.resources" . | fromYaml
*/}}
{{- define "tf-distributed.status.resources" -}}
{{- $given := .Values.hooks.resources | default dict }}
{{- with pick ($given.limits | default dict) "cpu" "memory" "ephemeral-storage" }}
limits: {{ toJson . }}
requests: {{ pick ($given.requests | default dict) "cpu" "memory" "ephemeral-storage" | default . | toJson }}
{{- else }}
limits: {cpu: 500m, memory: 128Mi}
requests: {cpu: 10m, memory: 32Mi}
{{- end }}
{{- end }}
