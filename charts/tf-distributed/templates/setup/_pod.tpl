{{/* "true" if the tasks have a /data. Usage: include "tf-distributed.setup.hasScratch" . */}}
{{- define "tf-distributed.setup.hasScratch" -}}
{{- with .Values.setup }}
{{- if and (ne .scratch.type "emptyDir") (not .scratch.size) }}
{{- fail (printf "setup.scratch.size: a scratch drive of type %s needs one, such as 100Gi." .scratch.type) }}
{{- end }}
{{- if or .scratch.size .downloads .repositories }}true{{ end }}
{{- end }}
{{- end }}

{{/* The variables through which libraries find the credentials. Usage: include "tf-distributed.setup.env" . | fromYaml */}}
{{- define "tf-distributed.setup.env" -}}
{{- with .Values.setup }}
{{- if and .credentials.secretName (eq .credentials.type "google") }}
GOOGLE_APPLICATION_CREDENTIALS: /opt/chart/credentials/key.json
{{- else if .credentials.secretName }}
AWS_ACCESS_KEY_ID: {valueFrom: {secretKeyRef: {name: {{ quote .credentials.secretName }}, key: AWS_ACCESS_KEY_ID}}}
AWS_SECRET_ACCESS_KEY: {valueFrom: {secretKeyRef: {name: {{ quote .credentials.secretName }}, key: AWS_SECRET_ACCESS_KEY}}}
{{- end }}
{{- with .s3.endpoint }}
AWS_ENDPOINT_URL: {{ toJson . }}
{{- end }}
{{- with .s3.region }}
AWS_REGION: {{ toJson . }}
{{- end }}
{{- end }}
{{- end }}

{{/* Usage: include "tf-distributed.setup.volumes" . */}}
{{- define "tf-distributed.setup.volumes" -}}
{{- if include "tf-distributed.setup.hasScratch" . }}
{{- with .Values.setup.scratch }}
- name: scratch
  {{- if eq .type "claim" }}
  ephemeral:
    volumeClaimTemplate:
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .storageClassName }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ .size }}}
  {{- else }}
  emptyDir:
    medium: {{ eq .type "memory" | ternary "Memory" "" | quote }}
    {{- with .size }}
    sizeLimit: {{ . }}
    {{- end }}
  {{- end }}
{{- end }}
{{- end }}
{{- range $i, $repository := .Values.setup.repositories }}
{{- with $repository.secretName }}
- name: git-{{ $i }}
  secret:
    secretName: {{ quote . }}
{{- end }}
{{- end }}
{{- end }}

{{/* The init containers that set a task up. Usage: include "tf-distributed.setup.containers" (list $ "worker" $generation) */}}
{{- define "tf-distributed.setup.containers" -}}
{{- $root := first . }}
{{- $setup := $root.Values.setup }}
{{- /* With this, a hook leaves its failure to the launcher, which ends the whole run and not one Job. */}}
{{- $fixed := dict "TASK_POD" "/opt/chart" }}
{{- if or $setup.downloads $setup.repositories }}
- name: setup
  {{- include "tf-distributed.pod.hookContainer" (list $root $fixed) | nindent 2 }}
  args: [setup.stage, "--task={{ index . 1 }}-$(JOB_COMPLETION_INDEX)"]
  volumeMounts:
    {{- include "tf-distributed.task.mounts" . | nindent 4 }}
    {{- range $i, $repository := $setup.repositories }}
    {{- if $repository.secretName }}
    - {name: git-{{ $i }}, mountPath: /opt/chart/git/{{ $i }}, readOnly: true}
    {{- end }}
    {{- end }}
{{- end }}
{{- if $setup.packages }}
{{- /* On the TensorFlow image, because packages must suit its Python. */}}
- name: packages
  {{- include "tf-distributed.pod.trainerContainer" (list $root (get $root.Values (index . 1))) | nindent 2 }}
  command: [python3, /opt/chart/hooks, training.packages]
  {{- include "tf-distributed.pod.env" (list $root (list "hooks.env" $root.Values.hooks.env) (list "fixed" $fixed)) | nindent 2 }}
  volumeMounts:
    {{- include "tf-distributed.task.mounts" . | nindent 4 }}
{{- end }}
{{- end }}
