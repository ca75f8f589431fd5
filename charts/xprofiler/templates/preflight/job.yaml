{{- $events := include "xprofiler.preflight.events" . }}
{{- if $events }}
{{- $name := include "xprofiler.fullname" . }}
{{- $logdir := include "xprofiler.logdir" . }}
{{- $onS3 := hasPrefix "s3://" $logdir }}
{{- $bucketEnv := include "xprofiler.logdir.env" . | fromYaml }}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}-preflight-{{ include "xprofiler.jobHash" . | trunc 4 }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "xprofiler.labels" . | nindent 4 }}
    app.kubernetes.io/component: preflight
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
        {{- include "xprofiler.selectorLabels" . | nindent 8 }}
        app.kubernetes.io/component: preflight
        {{- /* A sidecar never ends, and Helm would wait for it. */}}
        sidecar.istio.io/inject: "false"
    spec:
      {{- include "xprofiler.podSettings" . | nindent 6 }}
      restartPolicy: Never
      {{- if or (hasPrefix "post-" $events) (not .Values.serviceAccount.create) }}
      serviceAccountName: {{ include "xprofiler.serviceAccountName" . | quote }}
      {{- end }}
      automountServiceAccountToken: false
      {{- if $onS3 }}
      initContainers:
        - name: mirror
          image: {{ include "xprofiler.image" (dict "root" $ "image" .Values.s3.image) | quote }}
          imagePullPolicy: {{ .Values.s3.image.pullPolicy }}
          command:
            - sh
            - -c
            - |
              {{- .Files.Get "files/mirror.sh" | trim | include "xprofiler.unexpanded" | nindent 14 }}
            - mirror.sh
          args:
            - check
            - {{ replace "s3://" ":s3:" $logdir | include "xprofiler.literal" }}
            - /var/mirror
            - {{ int .Values.pollSeconds | quote }}
          env:
            {{- include "xprofiler.env" (list $bucketEnv .Values.env) | nindent 12 }}
          {{- include "xprofiler.container" (dict "root" $ "resources" .Values.hooks.resources) | nindent 10 }}
          volumeMounts:
            - name: mirror
              mountPath: /var/mirror
            {{- if .Values.credentials.secretName }}
            - name: credentials
              mountPath: /var/run/secrets/storage
              readOnly: true
            {{- end }}
            {{- with .Values.volumeMounts }}
            {{- include "xprofiler.yaml" . | nindent 12 }}
            {{- end }}
      {{- end }}
      containers:
        - name: check
          image: {{ include "xprofiler.image" (dict "root" $ "image" .Values.hooks.image) | quote }}
          imagePullPolicy: {{ .Values.hooks.image.pullPolicy }}
          command: [python3, -u, /opt/chart/hooks]
          args:
            - viewer.preflight
            - {{ include "xprofiler.literal" $logdir }}
            {{- if $onS3 }}
            - --mirror-status=/var/mirror/status
            {{- end }}
          {{- with include "xprofiler.env" (list (ternary dict $bucketEnv $onS3) .Values.env .Values.hooks.env) }}
          env:
            {{- . | nindent 12 }}
          {{- end }}
          {{- include "xprofiler.container" (dict "root" $ "resources" .Values.hooks.resources) | nindent 10 }}
          volumeMounts:
            {{- include "xprofiler.hooks.mounts" . | nindent 12 }}
            - name: tmp
              mountPath: /tmp
            {{- if $onS3 }}
            - name: mirror
              mountPath: /var/mirror
            {{- else if .Values.credentials.secretName }}
            - name: credentials
              mountPath: /var/run/secrets/storage
              readOnly: true
            {{- end }}
            {{- with .Values.volumeMounts }}
            {{- include "xprofiler.yaml" . | nindent 12 }}
            {{- end }}
      volumes:
        {{- include "xprofiler.hooks.volumes" (dict "configMap" (print $name "-preflight") "pod" "preflight") | nindent 8 }}
        - name: tmp
          emptyDir: {}
        {{- if $onS3 }}
        - name: mirror
          emptyDir: {}
        {{- end }}
        {{- with .Values.credentials.secretName }}
        - name: credentials
          secret:
            secretName: {{ quote . }}
            optional: true # a missing Secret ends in this check's message, and not in a pod that never starts
        {{- end }}
        {{- with .Values.volumes }}
        {{- include "xprofiler.yaml" . | nindent 8 }}
        {{- end }}
{{- end }}
