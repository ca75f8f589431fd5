{{/*
A Job that runs one hook of hooks/status. Its name holds a hash, because a Job cannot be changed, and tools that
apply plain manifests know nothing of hooks. Its ServiceAccount has the same `suffix`.
Usage: include "xprofiler.status.job" (dict "root" $ "suffix" "-ready" "events" "post-install" "code" $configMap "args" $args "seconds" 60)
*/}}
{{- define "xprofiler.status.job" -}}
{{- $spec := include "xprofiler.status.jobSpec" . -}}
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "xprofiler.metadata" (list .root (printf "%s-%s" .suffix (sha256sum $spec | trunc 6)) "status") | nindent 2 }}
  annotations:
    {{- include "xprofiler.status.hook" (list .events 0) | nindent 4 }}
    helm.sh/hook-output-log-policy: hook-succeeded,hook-failed
spec:
  {{- $spec | nindent 2 }}
{{- end }}

{{- define "xprofiler.status.jobSpec" -}}
{{- /* Two more minutes, to pull the image and install libraries. */ -}}
activeDeadlineSeconds: {{ add .seconds 120 }}
ttlSecondsAfterFinished: 3600
backoffLimit: 2
podFailurePolicy:
  rules:
    - action: FailJob
      onExitCodes: {operator: In, values: [3]}
template:
  metadata:
    labels:
      {{- include "xprofiler.componentLabels" (list .root "status") | nindent 6 }}
  spec:
    {{- include "xprofiler.podDefaults" .root | nindent 4 }}
    serviceAccountName: {{ include "xprofiler.fullname" .root }}{{ .suffix }}
    restartPolicy: Never
    containers:
      - name: check
        {{- include "xprofiler.hookContainer" .root | nindent 8 }}
        args:
          {{- toYaml .args | nindent 10 }}
        volumeMounts:
          - {name: hooks, mountPath: /opt/chart/hooks}
          - {name: tmp, mountPath: /tmp}
    volumes:
      {{- include "xprofiler.hooks.volume" (list .root .code) | nindent 6 }}
      - {name: tmp, emptyDir: {}}
{{- end }}

{{/* The annotations of a hook object that leaves nothing behind. Usage: include "xprofiler.status.hook" (list $events $weight) */}}
{{- define "xprofiler.status.hook" -}}
helm.sh/hook: {{ first . }}
helm.sh/hook-weight: {{ last . | quote }}
helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded,hook-failed
{{- end }}
