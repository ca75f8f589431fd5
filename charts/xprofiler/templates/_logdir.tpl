{{/* gs, s3 or pvc, or nothing for an absolute path. Usage: include "xprofiler.logdir.scheme" . */}}
{{- define "xprofiler.logdir.scheme" -}}
{{- .Values.logdir | default "" | trim | regexFind "^[a-zA-Z][a-zA-Z0-9+.-]*://" | trimSuffix "://" | lower }}
{{- end }}

{{/* `logdir` with its scheme in lower case, and no empty or "." part. Usage: include "xprofiler.logdir" . */}}
{{- define "xprofiler.logdir" -}}
{{- $parts := without (.Values.logdir | default "" | trim | splitList "/") "" "." }}
{{- with include "xprofiler.logdir.scheme" . }}{{ . }}://{{ rest $parts | join "/" }}{{ else }}/{{ join "/" $parts }}{{ end }}
{{- end }}

{{/* The name of the volume that is mounted nearest above an absolute logdir. Usage: include "xprofiler.logdir.volume" . */}}
{{- define "xprofiler.logdir.volume" -}}
{{- $logdir := print (include "xprofiler.logdir" .) "/" }}
{{- $nearest := dict "folder" "" "name" "" }}
{{- range .Values.volumeMounts }}
  {{- $folder := print (.mountPath | toString | clean) "/" }}
  {{- if and (hasPrefix $folder $logdir) (gt (len $folder) (len $nearest.folder)) }}
    {{- $nearest = dict "folder" $folder "name" .name }}
  {{- end }}
{{- end }}
{{- $nearest.name }}
{{- end }}

{{/* The claim that holds the logdir, if one does. Usage: include "xprofiler.logdir.claim" . */}}
{{- define "xprofiler.logdir.claim" -}}
{{- if eq (include "xprofiler.logdir.scheme" .) "pvc" }}
  {{- include "xprofiler.logdir" . | trimPrefix "pvc://" | splitList "/" | first }}
{{- else }}
  {{- range .Values.volumes }}
    {{- if and (eq (toString .name) (include "xprofiler.logdir.volume" $)) (kindIs "map" .persistentVolumeClaim) }}
      {{- .persistentVolumeClaim.claimName | default "" }}
    {{- end }}
  {{- end }}
{{- end }}
{{- end }}

{{/* The variables with which a container reaches the bucket. Usage: include "xprofiler.logdir.env" . | fromYaml */}}
{{- define "xprofiler.logdir.env" -}}
{{- $scheme := include "xprofiler.logdir.scheme" . }}
{{- $credentials := .Values.credentials }}
{{- if and (eq $scheme "gs") $credentials.secretName }}
GOOGLE_APPLICATION_CREDENTIALS: {{ print "/var/run/secrets/storage/" ($credentials.key | default "key.json") | quote }}
{{- else if eq $scheme "s3" }}
{{- $endpoint := .Values.s3.endpoint | default "" | trim }}
RCLONE_S3_ENV_AUTH: "true"
RCLONE_S3_PROVIDER: {{ empty $endpoint | ternary "AWS" "Other" }}
RCLONE_S3_ENDPOINT: {{ $endpoint | default nil | toJson }}
RCLONE_S3_REGION: {{ .Values.s3.region | default nil | toJson }}
{{- with $credentials.secretName }}
AWS_SHARED_CREDENTIALS_FILE: {{ print "/var/run/secrets/storage/" ($credentials.key | default "credentials") | quote }}
AWS_ACCESS_KEY_ID: {valueFrom: {secretKeyRef: {name: {{ quote . }}, key: AWS_ACCESS_KEY_ID, optional: true}}}
AWS_SECRET_ACCESS_KEY: {valueFrom: {secretKeyRef: {name: {{ quote . }}, key: AWS_SECRET_ACCESS_KEY, optional: true}}}
{{- end }}
{{- end }}
{{- end }}
