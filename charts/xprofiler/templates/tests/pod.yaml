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
      {{- $prefix := include "xprofiler.pathPrefix" . }}
      {{- $front := printf "http://%s:%d%s" $name (int .Values.service.port) $prefix }}
      args:
        - viewer.check
        - --health={{ $front }}/healthz
        {{- /* This pod knows no password. */}}
        - {{ ternary $front (printf "http://%s-viewer:8080%s" $name $prefix) (empty .Values.auth.secretName) }}
      volumeMounts:
        - {name: hooks, mountPath: /opt/chart/hooks}
  volumes:
    {{- include "xprofiler.hooks.volume" (list . (printf "%s-hooks" $name)) | nindent 4 }}
