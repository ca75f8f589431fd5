{{- $name := include "xprofiler.fullname" . }}
{{- $prefix := include "xprofiler.pathPrefix" . }}
{{- $front := printf "http://%s:%d%s" $name (int .Values.service.port) $prefix }}
apiVersion: v1
kind: Pod
metadata:
  name: {{ $name }}-test
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "xprofiler.labels" . | nindent 4 }}
    app.kubernetes.io/component: test
    {{- /* A sidecar never ends, and Helm would wait for it. */}}
    sidecar.istio.io/inject: "false"
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
    helm.sh/hook-output-log-policy: hook-succeeded,hook-failed
spec:
  {{- include "xprofiler.podSettings" . | nindent 2 }}
  restartPolicy: Never
  automountServiceAccountToken: false
  containers:
    - name: check
      image: {{ include "xprofiler.image" (dict "root" $ "image" .Values.hooks.image) | quote }}
      imagePullPolicy: {{ .Values.hooks.image.pullPolicy }}
      command: [python3, -u, /opt/chart/hooks]
      args:
        - viewer.check
        - --health={{ $front }}/healthz
        {{- if .Values.auth.secretName }}
        - http://{{ $name }}-viewer:8080{{ $prefix }} # this pod knows no password
        {{- else }}
        - {{ $front }}
        {{- end }}
      {{- with include "xprofiler.env" (list .Values.hooks.env) }}
      env:
        {{- . | nindent 8 }}
      {{- end }}
      {{- include "xprofiler.container" (dict "root" $ "resources" .Values.hooks.resources) | nindent 6 }}
      volumeMounts:
        {{- include "xprofiler.hooks.mounts" . | nindent 8 }}
  volumes:
    {{- include "xprofiler.hooks.volumes" (dict "configMap" (print $name "-hooks") "pod" "test") | nindent 4 }}
