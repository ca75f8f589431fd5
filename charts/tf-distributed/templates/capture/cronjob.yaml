{{- if .Values.capture.enabled }}
{{- $name := include "tf-distributed.fullname" . }}
{{- $generation := include "tf-distributed.generation" . }}
{{- $logdir := .Values.capture.logdir | default (printf "%s/logs" (include "tf-distributed.runDir" .)) }}
apiVersion: batch/v1
kind: CronJob
metadata:
  {{- include "tf-distributed.metadata" (list . (printf "%s-capture" $name)) | nindent 2 }}
    app.kubernetes.io/component: capture
spec:
  # A template for `kubectl create job --from`.
  suspend: true
  schedule: "@yearly"
  jobTemplate:
    metadata:
      labels:
        {{- include "tf-distributed.selectorLabels" . | nindent 8 }}
        app.kubernetes.io/component: capture
    spec:
      backoffLimit: 0
      template:
        metadata:
          labels:
            {{- include "tf-distributed.selectorLabels" . | nindent 12 }}
            app.kubernetes.io/component: capture
        spec:
          {{- include "tf-distributed.pod.defaults" (list . dict) | nindent 10 }}
          restartPolicy: Never
          containers:
            - name: capture
              {{- include "tf-distributed.values.image" (list . "image" .Values.image) | nindent 14 }}
              command: [python3, /opt/chart/hooks, training.capture]
              args:
                - {{ include "tf-distributed.values.literal" (list "capture.logdir" (printf "--logdir=%s" $logdir)) | toJson }}
                - --duration-ms={{ int .Values.capture.durationMs }}
                - --wait-seconds={{ int .Values.capture.waitSeconds }}
                {{- range $role, $replicas := include "tf-distributed.roles" . | fromJson }}
                - {{ int $replicas }}*{{ include "tf-distributed.roles.jobName" (list $ $role $generation) }}-{}.{{ $name }}:{{ int $.Values.port }}
                {{- end }}
              env: {{ include "tf-distributed.values.env" (list (list "defaults" (include "tf-distributed.pod.env" . | fromYaml)) (list "env" .Values.env)) }}
              envFrom: {{ .Values.envFrom | default list | toJson }}
              resources: {{ .Values.capture.resources | default dict | toJson }}
              securityContext: {{ .Values.securityContext | default dict | toJson }}
              terminationMessagePolicy: FallbackToLogsOnError
              volumeMounts:
                {{- include "tf-distributed.pod.mounts" . | nindent 16 }}
          volumes:
            {{- include "tf-distributed.pod.volumes" (list . $generation) | nindent 12 }}
{{- end }}
