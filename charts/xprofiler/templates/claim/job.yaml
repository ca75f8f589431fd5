{{- if include "xprofiler.claim.checked" . }}
{{- $name := include "xprofiler.fullname" . }}
{{- $viewers := ternary .Values.autoscaling.minReplicas .Values.replicaCount .Values.autoscaling.enabled | int }}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}-claim-{{ include "xprofiler.jobHash" . | trunc 6 }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "xprofiler.labels" . | nindent 4 }}
    app.kubernetes.io/component: status
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-weight: "0"
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded,hook-failed
    helm.sh/hook-output-log-policy: hook-succeeded,hook-failed
spec:
  activeDeadlineSeconds: 240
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
      serviceAccountName: {{ $name }}-claim
      restartPolicy: Never
      containers:
        - name: check
          image: {{ include "xprofiler.image" (dict "root" $ "image" .Values.hooks.image) | quote }}
          imagePullPolicy: {{ .Values.hooks.image.pullPolicy }}
          command: [python3, -u, /opt/chart/hooks]
          args:
            - status.claim
            - {{ include "xprofiler.logdir.claim" . | quote }}
            - --namespace={{ .Release.Namespace }}
            - --release={{ .Release.Name }}
            - --service={{ $name }}
            {{- if .Values.followClaim }}
            - --follow={{ include "xprofiler.claim.label" . }}
            {{- end }}
            {{- if or (gt $viewers 1) (and .Values.gateway.enabled .Values.prewarm.enabled) }}
            - --several-pods
            {{- end }}
            {{- if .Release.IsUpgrade }}
            - --upgrade
            {{- end }}
            {{- /* Under an umbrella chart, another subchart may be about to create the claim. */}}
            {{- if or (not .Chart.IsRoot) (not .Values.preflight.enabled) }}
            - --may-be-missing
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
        {{- include "xprofiler.hooks.volumes" (dict "configMap" (print $name "-claim") "pod" "claim") | nindent 8 }}
        - name: tmp
          emptyDir: {}
{{- end }}
