{{- if include "tf-distributed.capture.enabled" . }}
{{- $generation := include "tf-distributed.generation" . }}
{{- $runDir := include "tf-distributed.runDir" . }}
{{- $logdir := .Values.capture.logdir | default (printf "%s/logs" $runDir) }}
{{- /* Only in multiWorker mode does the chief compute. */}}
{{- $profiled := pick (include "tf-distributed.roles" . | fromJson) "worker" "ps" (eq .Values.mode "multiWorker" | ternary "chief" "") }}
{{- $jobName := dict "valueFrom" (dict "fieldRef" (dict "fieldPath" "metadata.labels['batch.kubernetes.io/job-name']")) }}
apiVersion: batch/v1
kind: CronJob
metadata:
  {{- include "tf-distributed.metadata" (list . (printf "%s-capture" (include "tf-distributed.fullname" .))) | nindent 2 }}
    app.kubernetes.io/component: capture
spec:
  {{- /* With no schedule, this is only a template for `kubectl create job --from`. */}}
  suspend: {{ or (empty .Values.capture.schedule) .Values.run.suspend }}
  schedule: {{ .Values.capture.schedule | default "@yearly" | quote }}
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 60
  jobTemplate:
    metadata:
      labels:
        {{- include "tf-distributed.selectorLabels" . | nindent 8 }}
        app.kubernetes.io/component: capture
    spec:
      backoffLimit: 0
      activeDeadlineSeconds: {{ add .Values.capture.waitSeconds (div .Values.capture.durationMs 1000) 1800 }}
      template:
        metadata:
          {{- include "tf-distributed.pod.metadata" (list . "capture" dict dict) | nindent 10 }}
        spec:
          {{- include "tf-distributed.pod.defaults" (list . (pick .Values.worker "tolerations")) | nindent 10 }}
          restartPolicy: Never
          containers:
            - name: capture
              {{- include "tf-distributed.pod.trainerContainer" (list . (dict "resources" (.Values.capture.resources | default .Values.hooks.resources))) | nindent 14 }}
              command: [python3, /opt/chart/hooks, training.capture]
              args:
                - {{ include "tf-distributed.values.literal" (list "capture.logdir" (printf "--logdir=%s" $logdir)) | toJson }}
                - --records={{ $runDir }}/captures
                - --job=$(JOB_NAME)
                - --duration-ms={{ int .Values.capture.durationMs }}
                - --wait-seconds={{ int .Values.capture.waitSeconds }}
                {{- range $role, $replicas := $profiled }}
                - {{ int $replicas }}*{{ include "tf-distributed.roles.hostname" (list $ $role $generation) }}:{{ include "tf-distributed.roles.port" $ }}
                {{- end }}
              {{- include "tf-distributed.pod.env" (list . (list "fixed" (dict "TPU_LOAD_LIBRARY" "0" "JOB_NAME" $jobName))) | nindent 14 }}
              volumeMounts:
                {{- include "tf-distributed.pod.mounts" . | nindent 16 }}
          volumes:
            {{- include "tf-distributed.pod.volumes" (list . $generation) | nindent 12 }}
{{- end }}
