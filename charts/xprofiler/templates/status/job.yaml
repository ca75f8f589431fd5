{{- if and .Values.readyCheck.enabled (not (include "xprofiler.parked" .)) }}
{{- $name := include "xprofiler.fullname" . }}
{{- $ways := include "xprofiler.access.urls" . }}
{{- if not (or $ways .Values.proxy.enabled) }}
  {{- $ways = include "xprofiler.access.portForward" . }}
{{- end }}
{{- $selector := list }}
{{- range $key, $value := include "xprofiler.selectorLabels" . | fromYaml }}
  {{- $selector = append $selector (print $key "=" $value) }}
{{- end }}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}-ready-{{ include "xprofiler.jobHash" . | trunc 6 }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "xprofiler.labels" . | nindent 4 }}
    app.kubernetes.io/component: status
  annotations:
    helm.sh/hook: post-install,post-upgrade,post-rollback
    helm.sh/hook-weight: "0"
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded,hook-failed
    helm.sh/hook-output-log-policy: hook-succeeded,hook-failed
spec:
  {{- /* Two more minutes, to pull the image and start. */}}
  activeDeadlineSeconds: {{ add .Values.readyCheck.timeoutSeconds 120 }}
  ttlSecondsAfterFinished: 3600
  backoffLimit: 2
  podFailurePolicy:
    rules:
      - action: FailJob
        onExitCodes:
          operator: In
          values: [3]
  template:
    metadata:
      labels:
        {{- include "xprofiler.selectorLabels" . | nindent 8 }}
        app.kubernetes.io/component: status
        {{- /* A sidecar never ends, and Helm would wait for it. */}}
        sidecar.istio.io/inject: "false"
    spec:
      {{- include "xprofiler.podSettings" . | nindent 6 }}
      serviceAccountName: {{ $name }}-ready
      restartPolicy: Never
      containers:
        - name: check
          image: {{ include "xprofiler.image" (dict "root" $ "image" .Values.hooks.image) | quote }}
          imagePullPolicy: {{ .Values.hooks.image.pullPolicy }}
          command: [python3, -u, /opt/chart/hooks]
          args:
            - status.ready
            - --namespace={{ .Release.Namespace }}
            - --service={{ $name }}
            - --selector={{ join "," $selector }}
            - --health-url=http://{{ include "xprofiler.access.host" . }}{{ include "xprofiler.pathPrefix" . }}/healthz
            - --timeout={{ int .Values.readyCheck.timeoutSeconds }}
            {{- if .Values.proxy.enabled }}
            - --proxy
            {{- end }}
            {{- range splitList "\n" $ways | compact }}
            - {{ print "--open=" . | quote }}
            {{- end }}
          {{- with include "xprofiler.env" (list .Values.hooks.env) }}
          env:
            {{- . | nindent 12 }}
          {{- end }}
          {{- include "xprofiler.container" (dict "root" $ "resources" .Values.hooks.resources) | nindent 10 }}
          volumeMounts:
            {{- include "xprofiler.hooks.mounts" . | nindent 12 }}
            - name: tmp
              mountPath: /tmp
      volumes:
        {{- include "xprofiler.hooks.volumes" (dict "configMap" (print $name "-hooks") "pod" "status") | nindent 8 }}
        - name: tmp
          emptyDir: {}
{{- end }}
