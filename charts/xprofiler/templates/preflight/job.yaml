{{- if and .Values.preflight.enabled (has (include "xprofiler.logdir" . | fromJson).scheme (list "gs" "s3")) }}
{{- $events := include "xprofiler.preflight.afterAccount" . | empty | ternary "pre-install,pre-upgrade" "post-install,post-upgrade" }}
{{- $spec := include "xprofiler.preflight.jobSpec" . }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "xprofiler.metadata" (list . "-preflight" "preflight") | nindent 2 }}
  annotations:
    {{- include "xprofiler.status.hook" (list $events -20) | nindent 4 }}
data:
  {{- include "xprofiler.hooks.data" . | nindent 2 }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- /* A Job cannot be changed, and without Helm nothing deletes the last one first. */}}
  {{- include "xprofiler.metadata" (list . (printf "-preflight-%s" (sha256sum $spec | trunc 4)) "preflight") | nindent 2 }}
  annotations:
    helm.sh/hook: {{ $events }}
    helm.sh/hook-weight: "-19"
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
    helm.sh/hook-output-log-policy: hook-succeeded,hook-failed
spec:
  {{- $spec | nindent 2 }}
{{- end }}
