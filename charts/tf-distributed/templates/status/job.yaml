{{- /* The reporter. It is in no queue or gang, and has no generation label, by which gates would wait for it. */}}
{{- if include "tf-distributed.hasStatus" . }}
{{- $name := include "tf-distributed.fullname" . }}
{{- $generation := include "tf-distributed.generation" . }}
{{- $job := include "tf-distributed.status.job" (dict "root" $ "generation" $generation) }}
{{- $leader := include "tf-distributed.leader" . }}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $job }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "tf-distributed.labels" . | nindent 4 }}
    app.kubernetes.io/component: status
spec:
  {{- if .Values.run.suspend }}
  suspend: true
  {{- end }}
  {{- /* It ends as the run does, whatever else becomes of its pods, so that all of a release's Jobs agree. */}}
  backoffLimit: 2147483647
  podFailurePolicy:
    rules:
      - action: FailJob
        onExitCodes:
          operator: In
          values: [4]
  template:
    metadata:
      {{- /* A sidecar would hold the Job open. */}}
      {{- include "tf-distributed.podMetadata" (dict "root" $ "component" "status" "labels" (dict "sidecar.istio.io/inject" "false")) | nindent 6 }}
    spec:
      {{- include "tf-distributed.podSettings" (dict "root" $ "own" (include "tf-distributed.helperPlacement" . | fromYaml) "account" (print $name "-status")) | nindent 6 }}
      restartPolicy: Never
      {{- /* It stays only for a suspended run's save. */}}
      terminationGracePeriodSeconds: 600
      containers:
        - name: reporter
          image: {{ include "tf-distributed.taskImage.name" $ | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [python3, /opt/chart/hooks, control.reporter]
          args:
            - --name={{ $name }}
            - --generation={{ $generation }}
            - --leader={{ $name }}-leader:{{ int .Values.controlPort }}
            - --selector=app.kubernetes.io/instance={{ .Release.Name }},app.kubernetes.io/name={{ .Chart.Name }}
            - --job={{ $job }}
            {{- with include "tf-distributed.replacer" . }}
            - --replacer={{ . }}
            {{- end }}
            {{- if .Values.capture.onSlowdown }}
            - --on-slowdown={{ $name }}-slowdown
            {{- end }}
            - {{ $name }}-{{ $leader }}-{{ $generation }}
            {{- range $role, $_ := omit (include "tf-distributed.roles" . | fromYaml) $leader }}
            - {{ $name }}-{{ $role }}-{{ $generation }}
            {{- end }}
          {{- /* With no termination message, which would be taken for a task's. */}}
          {{- omit (include "tf-distributed.containerSettings" (dict "root" $ "resources" (include "tf-distributed.resources.small" . | fromYaml)) | fromYaml) "terminationMessagePolicy" | toYaml | nindent 10 }}
          volumeMounts:
            {{- include "tf-distributed.hooks.mounts" . | nindent 12 }}
      volumes:
        - name: hooks
          projected:
            sources:
              {{- include "tf-distributed.hooks.sources" (dict "root" $ "generation" $generation) | nindent 14 }}
        {{- include "tf-distributed.hooks.unpackedVolume" . | nindent 8 }}
{{- end }}
