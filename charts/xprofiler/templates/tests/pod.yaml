{{- $name := include "xprofiler.fullname" . }}
apiVersion: v1
kind: Pod
metadata:
  name: {{ $name }}-test
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "xprofiler.labels" . | nindent 4 }}
    app.kubernetes.io/component: test
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
    helm.sh/hook-output-log-policy: hook-succeeded,hook-failed
spec:
  {{- include "xprofiler.podDefaults" . | nindent 2 }}
  restartPolicy: Never
  automountServiceAccountToken: false
  containers:
    - name: check
      {{- include "xprofiler.hookContainer" . | nindent 6 }}
      args: [viewer.check, "http://{{ $name }}:{{ int .Values.service.port }}"]
      volumeMounts:
        - {name: hooks, mountPath: /opt/chart/hooks}
  volumes:
    {{- include "xprofiler.hooks.volume" (list . (printf "%s-hooks" $name)) | nindent 4 }}
