{{- $logdir := include "xprofiler.logdir" . | fromJson }}
{{- $onClaim := eq $logdir.scheme "pvc" }}
{{- $root := ternary "/logs" (printf "gs://%s" $logdir.source) $onClaim }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "xprofiler.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "xprofiler.labels" . | nindent 4 }}
    app.kubernetes.io/component: viewer
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ int .Values.replicaCount }}
  {{- end }}
  selector:
    matchLabels:
      {{- include "xprofiler.selectorLabels" . | nindent 6 }}
      app.kubernetes.io/component: viewer
  template:
    metadata:
      {{- $labels := set (include "xprofiler.selectorLabels" . | fromYaml) "app.kubernetes.io/component" "viewer" }}
      labels:
        {{- include "xprofiler.values.textMap" (list "podLabels" (merge $labels (.Values.podLabels | default dict))) | nindent 8 }}
      annotations:
        {{- include "xprofiler.values.textMap" (list "podAnnotations" .Values.podAnnotations) | nindent 8 }}
    spec:
      {{- include "xprofiler.podDefaults" . | nindent 6 }}
      serviceAccountName: {{ include "xprofiler.serviceAccountName" . | quote }}
      automountServiceAccountToken: {{ .Values.serviceAccount.automount }}
      affinity: {{ .Values.affinity | default dict | toJson }}
      containers:
        - name: viewer
          {{- include "xprofiler.values.image" (list . "image" .Values.image) | nindent 10 }}
          command: [tensorboard]
          args:
            - {{ include "xprofiler.values.literal" (list "logdir" (printf "--logdir=%s/%s" $root $logdir.path)) | toJson }}
            - --bind_all
            - --port=9001
          {{- /* With one malloc arena, memory goes back to the system after a conversion. */}}
          {{- $defaults := dict "HOME" "/tmp" "MALLOC_ARENA_MAX" "1" }}
          env: {{ include "xprofiler.values.env" (list (list "defaults" $defaults) (list "env" .Values.env)) }}
          ports:
            - {name: http, containerPort: 9001}
          {{- /* This path does not scan the storage. A conversion can stall the answer, hence the patience. */}}
          startupProbe:
            httpGet: {path: /data/environment, port: http}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 180
          readinessProbe:
            httpGet: {path: /data/environment, port: http}
            timeoutSeconds: 10
            failureThreshold: 6
          livenessProbe:
            httpGet: {path: /data/environment, port: http}
            periodSeconds: 30
            timeoutSeconds: 30
            failureThreshold: 10
          resources: {{ .Values.resources | default dict | toJson }}
          securityContext: {{ .Values.securityContext | default dict | toJson }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            {{- if $onClaim }}
            - {name: logs, mountPath: /logs}
            {{- end }}
            {{- range .Values.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - {name: tmp, emptyDir: {}}
        {{- if $onClaim }}
        - name: logs
          persistentVolumeClaim:
            claimName: {{ $logdir.source | quote }}
        {{- end }}
        {{- range .Values.volumes }}
        - {{ toJson . }}
        {{- end }}
