{{- $logdir := include "xprofiler.logdir" . | fromJson }}
{{- if and .Values.preflight.enabled (has $logdir.scheme (list "gs" "s3")) }}
{{- $name := printf "%s-preflight" (include "xprofiler.fullname" .) }}
{{- $access := include "xprofiler.logdir.access" . | fromJson }}
{{- $onS3 := eq $logdir.scheme "s3" }}
{{- /*
Workload Identity and IRSA go by the ServiceAccount's name, so the check must run under the viewer's own. If the
chart makes that account, the check has to come after it; the viewers start with a bucket that they cannot read.
*/}}
{{- $afterAccount := and .Values.serviceAccount.create (not .Values.credentials.secretName) }}
{{- $events := ternary "post-install,post-upgrade" "pre-install,pre-upgrade" $afterAccount }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "xprofiler.metadata" (list . "-preflight" "preflight") | nindent 2 }}
  annotations:
    helm.sh/hook: {{ $events }}
    helm.sh/hook-weight: "-20"
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded,hook-failed
data:
  {{- include "xprofiler.hooks.data" . | nindent 2 }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- /* A Job cannot be changed, and without Helm nothing deletes the last one first. */}}
  {{- $hash := list .Values .Chart.Version (include "xprofiler.sidecarChecksum" .) | toJson | sha256sum | trunc 4 }}
  {{- include "xprofiler.metadata" (list . (printf "-preflight-%s" $hash) "preflight") | nindent 2 }}
  annotations:
    helm.sh/hook: {{ $events }}
    helm.sh/hook-weight: "-19"
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
    helm.sh/hook-output-log-policy: hook-succeeded,hook-failed
spec:
  backoffLimit: 0
  activeDeadlineSeconds: 240
  ttlSecondsAfterFinished: 600
  template:
    metadata:
      labels:
        {{- include "xprofiler.componentLabels" (list . "preflight") | nindent 8 }}
    spec:
      {{- include "xprofiler.podDefaults" . | nindent 6 }}
      restartPolicy: Never
      {{- if or $afterAccount (not .Values.serviceAccount.create) }}
      serviceAccountName: {{ include "xprofiler.serviceAccountName" . | quote }}
      {{- end }}
      automountServiceAccountToken: false
      {{- if $onS3 }}
      initContainers:
        - {{ include "xprofiler.logdir.mirror" (list . "check") | indent 10 | trim }}
      {{- end }}
      containers:
        - name: check
          {{- include "xprofiler.hookContainerWith" (list . (ternary dict $access.env $onS3) .Values.env) | nindent 10 }}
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
        {{- include "xprofiler.hooks.volume" (list . $name) | nindent 8 }}
        - {name: tmp, emptyDir: {}}
        {{- if $onS3 }}
        - {name: mirror, emptyDir: {}}
        {{- end }}
        {{- range concat $access.volumes (.Values.volumes | default list) }}
        - {{ toJson . }}
        {{- end }}
{{- end }}
