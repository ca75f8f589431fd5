{{/*
"true" if the check has to follow the install. Workload Identity and IRSA go by the ServiceAccount's name, so it must
run under the viewer's own, which the chart may have yet to make. The viewers start even if they cannot read the bucket.
Usage: include "xprofiler.preflight.afterAccount" .
*/}}
{{- define "xprofiler.preflight.afterAccount" -}}
{{- if and .Values.serviceAccount.create (not .Values.credentials.secretName) }}true{{ end }}
{{- end }}

{{/* Usage: include "xprofiler.preflight.jobSpec" . */}}
{{- define "xprofiler.preflight.jobSpec" -}}
{{- $logdir := include "xprofiler.logdir" . | fromJson }}
{{- $name := printf "%s-preflight" (include "xprofiler.fullname" .) }}
{{- $access := include "xprofiler.logdir.access" . | fromJson }}
{{- $onS3 := eq $logdir.scheme "s3" -}}
backoffLimit: 0
activeDeadlineSeconds: 240
ttlSecondsAfterFinished: 600
template:
  metadata:
    labels:
      {{- include "xprofiler.componentLabels" (list . "preflight") | nindent 6 }}
  spec:
    {{- include "xprofiler.podDefaults" . | nindent 4 }}
    restartPolicy: Never
    {{- if or (include "xprofiler.preflight.afterAccount" .) (not .Values.serviceAccount.create) }}
    serviceAccountName: {{ include "xprofiler.serviceAccountName" . | quote }}
    {{- end }}
    automountServiceAccountToken: false
    {{- if $onS3 }}
    initContainers:
      - {{ include "xprofiler.logdir.mirror" (list . "check") | indent 8 | trim }}
    {{- end }}
    containers:
      - name: check
        {{- include "xprofiler.hookContainerWith" (list . (ternary dict $access.env $onS3) .Values.env) | nindent 8 }}
        args:
          - viewer.preflight
          - {{ include "xprofiler.values.literal" (list "logdir" $logdir.url) | toJson }}
          {{- if $onS3 }}
          - --mirror-status=/var/mirror/status
          {{- end }}
        volumeMounts:
          - {name: hooks, mountPath: /opt/chart/hooks}
          - {name: tmp, mountPath: /tmp}
          {{- if $onS3 }}
          - {name: mirror, mountPath: /var/mirror}
          {{- end }}
          {{- range concat (ternary list $access.mounts $onS3) (.Values.volumeMounts | default list) }}
          - {{ toJson . }}
          {{- end }}
    volumes:
      {{- include "xprofiler.hooks.volume" (list . $name) | nindent 6 }}
      - {name: tmp, emptyDir: {}}
      {{- if $onS3 }}
      - {name: mirror, emptyDir: {}}
      {{- end }}
      {{- range concat $access.volumes (.Values.volumes | default list) }}
      - {{ toJson . }}
      {{- end }}
{{- end }}
