{{- if .Values.gateway.enabled }}
{{- $name := include "xprofiler.fullname" . }}
{{- $prefix := include "xprofiler.pathPrefix" . }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "xprofiler.metadata" (list . "-gateway" "gateway") | nindent 2 }}
spec:
  replicas: {{ include "xprofiler.parked" . | empty | ternary (int .Values.gateway.replicaCount) 0 }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      {{- include "xprofiler.componentLabels" (list . "gateway") | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "xprofiler.componentLabels" (list . "gateway") | nindent 8 }}
      annotations:
        checksum/config: {{ include "xprofiler.gateway.files" . | sha256sum | quote }}
        checksum/hooks: {{ include "xprofiler.sidecarChecksum" . | quote }}
        kubectl.kubernetes.io/default-container: nginx
        prometheus.io/scrape: "true"
        prometheus.io/port: "9090"
    spec:
      {{- include "xprofiler.podDefaults" . | nindent 6 }}
      automountServiceAccountToken: false
      # nginx finishes the pages that people are waiting for.
      terminationGracePeriodSeconds: 300
      containers:
        - name: nginx
          {{- include "xprofiler.values.image" (list . "gateway.image" .Values.gateway.image) | nindent 10 }}
          command: [sh, /etc/gateway/start.sh]
          ports:
            - {name: http, containerPort: 8080}
          readinessProbe:
            httpGet: {path: {{ $prefix }}/healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 30
            failureThreshold: 30
          livenessProbe:
            tcpSocket: {port: http}
            failureThreshold: 6
          lifecycle:
            preStop: {sleep: {seconds: 5}}
          resources: {{ .Values.gateway.resources | default dict | toJson }}
          securityContext: {{ .Values.securityContext | default dict | toJson }}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: config, mountPath: /etc/gateway}
            - {name: tmp, mountPath: /tmp}
            {{- if .Values.auth.secretName }}
            - {name: auth, mountPath: /etc/auth, readOnly: true}
            {{- end }}
        - name: companion
          {{- include "xprofiler.hookContainer" . | nindent 10 }}
          args:
            - viewer.companion
            - --sessions={{ ternary (int .Values.prewarm.sessions) 0 .Values.prewarm.enabled }}
            - --poll-seconds={{ int .Values.pollSeconds }}
            - --path-prefix={{ $prefix }}
          ports:
            - {name: metrics, containerPort: 9090}
          lifecycle:
            preStop: {sleep: {seconds: 5}}
          volumeMounts:
            - {name: hooks, mountPath: /opt/chart/hooks}
      volumes:
        - {name: config, configMap: {name: {{ $name }}-gateway}}
        - {name: tmp, emptyDir: {}}
        {{- with .Values.auth.secretName }}
        - name: auth
          secret: {secretName: {{ quote . }}, items: [{key: auth, path: auth}]}
        {{- end }}
        {{- include "xprofiler.hooks.volume" (list . (printf "%s-hooks" $name)) | nindent 8 }}
{{- end }}
