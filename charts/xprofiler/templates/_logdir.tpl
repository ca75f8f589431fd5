{{/*
`logdir` in parts, as JSON: scheme (gs, s3, pvc or path), source (the bucket or claim), path, and url (all of it, tidied).
Usage: include "xprofiler.logdir" . | fromJson
*/}}
{{- define "xprofiler.logdir" -}}
{{- $given := .Values.logdir | default "" | trim }}
{{- $forms := "Use gs://bucket/path, s3://bucket/path, pvc://claim/path, or an absolute path under one of volumeMounts." }}
{{- $scheme := regexFind "^[a-zA-Z][a-zA-Z0-9+.-]*://" $given }}
{{- $parts := without ($given | trimPrefix $scheme | splitList "/") "" "." }}
{{- $scheme = $scheme | trimSuffix "://" | lower }}
{{- if or (has ".." $parts) (regexMatch `[[:cntrl:]]` $given) }}
{{- fail (printf "logdir: %q holds \"..\" or a control character. Write the path out plainly." $given) }}
{{- else if and $parts (hasPrefix "/" $given) }}
{{- $url := printf "/%s" (join "/" $parts) }}
{{- $mounted := false }}
{{- range .Values.volumeMounts }}
{{- $mounted = or $mounted (hasPrefix (printf "%s/" (clean (toString .mountPath))) (printf "%s/" $url)) }}
{{- end }}
{{- if not $mounted }}
{{- fail (printf "logdir: no volume is mounted at or above %q. Add one to volumes and volumeMounts, or use pvc://claim/path." $url) }}
{{- end }}
{{- dict "scheme" "path" "source" "" "path" (join "/" $parts) "url" $url | toJson }}
{{- else if has $scheme (list "gs" "s3" "pvc") }}
{{- $source := regexReplaceAll "^[^:]*://([^/]*).*$" $given "${1}" }}
{{- $names := dict "gs" "^[a-z0-9][-_.a-z0-9]*$" "s3" "^[a-zA-Z0-9][-_.a-zA-Z0-9]*$" "pvc" "^[a-z0-9]([-.a-z0-9]{0,251}[a-z0-9])?$" }}
{{- if not (regexMatch (get $names $scheme) $source) }}
{{- fail (printf "logdir: %q is not the name of a %s. Use lower-case letters, digits and -, right after %s://." $source (ternary "claim" "bucket" (eq $scheme "pvc")) $scheme) }}
{{- end }}
{{- dict "scheme" $scheme "source" $source "path" (rest $parts | join "/") "url" (printf "%s://%s" $scheme (join "/" $parts)) | toJson }}
{{- else if $scheme }}
{{- fail (printf "logdir: the viewer cannot read %s://. %s" $scheme $forms) }}
{{- else }}
{{- fail (printf "logdir: %q is not a place that the viewer can read. %s" $given $forms) }}
{{- end }}
{{- end }}

{{/*
What a container needs in order to reach the bucket, as JSON: env, mounts and volumes. All are empty for a volume.
Usage: include "xprofiler.logdir.access" . | fromJson
*/}}
{{- define "xprofiler.logdir.access" -}}
{{- $scheme := (include "xprofiler.logdir" . | fromJson).scheme }}
{{- $env := dict }}
{{- $access := dict "env" $env "mounts" list "volumes" list }}
{{- $secret := .Values.credentials.secretName }}
{{- if and $secret (has $scheme (list "gs" "s3")) }}
{{- $file := .Values.credentials.key | default (ternary "key.json" "credentials" (eq $scheme "gs")) }}
{{- $_ := set $env (ternary "GOOGLE_APPLICATION_CREDENTIALS" "AWS_SHARED_CREDENTIALS_FILE" (eq $scheme "gs")) (printf "/var/run/secrets/storage/%s" $file) }}
{{- $_ = set $access "mounts" (list (dict "name" "credentials" "mountPath" "/var/run/secrets/storage" "readOnly" true)) }}
{{- /* Optional, so that a missing Secret ends in the preflight's message and not in a pod that never starts. */}}
{{- $_ = set $access "volumes" (list (dict "name" "credentials" "secret" (dict "secretName" $secret "optional" true))) }}
{{- end }}
{{- if eq $scheme "s3" }}
{{- $endpoint := .Values.s3.endpoint | default "" | trim }}
{{- if not (regexMatch `^(https?://[^/\s@]+(/\S*)?)?$` $endpoint) }}
{{- fail "s3.endpoint: give a URL such as https://minio.example.com:9000, with no user or password." }}
{{- end }}
{{- $_ := set $env "RCLONE_S3_ENV_AUTH" "true" }}
{{- $_ = set $env "RCLONE_S3_PROVIDER" (ternary "AWS" "Other" (empty $endpoint)) }}
{{- $_ = set $env "RCLONE_S3_ENDPOINT" ($endpoint | default nil) }}
{{- $_ = set $env "RCLONE_S3_REGION" (.Values.s3.region | default nil) }}
{{- range $name := ternary (list "AWS_ACCESS_KEY_ID" "AWS_SECRET_ACCESS_KEY") list (not (empty $secret)) }}
{{- $_ = set $env $name (dict "valueFrom" (dict "secretKeyRef" (dict "name" $secret "key" $name "optional" true))) }}
{{- end }}
{{- end }}
{{- toJson $access }}
{{- end }}

{{/*
The container that runs files/mirror.sh, in `sync` or `check` mode. Its pod needs the volumes `mirror` and `credentials`.
Usage: include "xprofiler.logdir.mirror" (list $ "sync")
*/}}
{{- define "xprofiler.logdir.mirror" -}}
{{- $mode := index . 1 }}
{{- with first . }}
{{- $access := include "xprofiler.logdir.access" . | fromJson }}
{{- $source := (include "xprofiler.logdir" . | fromJson).url | replace "s3://" ":s3:" -}}
name: mirror
{{ include "xprofiler.values.image" (list . "s3.image" .Values.s3.image) }}
command: [sh, -c, {{ include "xprofiler.values.literal" (list "mirror.sh" (.Files.Get "files/mirror.sh")) | toJson }}, mirror.sh]
args: [{{ $mode }}, {{ include "xprofiler.values.literal" (list "logdir" $source) | toJson }}, /var/mirror, "{{ int .Values.pollSeconds }}"]
env: {{ include "xprofiler.values.env" (list (list "credentials" $access.env) (list "env" .Values.env)) }}
resources: {{ .Values.hooks.resources | default dict | toJson }}
securityContext: {{ .Values.securityContext | default dict | toJson }}
volumeMounts: {{ concat (list (dict "name" "mirror" "mountPath" "/var/mirror")) $access.mounts (.Values.volumeMounts | default list) | toJson }}
{{- end }}
{{- end }}
