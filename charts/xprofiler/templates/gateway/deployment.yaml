{{- if .Values.gateway.enabled }}
{{- $name := include "xprofiler.fullname" . }}
{{- $prefix := include "xprofiler.pathPrefix" . }}
{{- $config := include (print .Template.BasePath "/gateway/configmap.yaml") . | fromYaml }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}-gateway
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "xprofiler.labels" . | nindent 4 }}
    app.kubernetes.io/component: gateway
spec:
  replicas: {{ include "xprofiler.parked" . | empty | ternary (int .Values.gateway.replicaCount) 0 }}
  strategy:
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
  selector:
    matchLabels:
      {{- include "xprofiler.selectorLabels" . | nindent 6 }}
      app.kubernetes.io/component: gateway
  template:
    metadata:
      labels:
        {{- include "xprofiler.selectorLabels" . | nindent 8 }}
        app.kubernetes.io/component: gateway
      annotations:
        checksum/config: {{ toYaml $config.data | sha256sum | quote }}
        checksum/hooks: {{ include "xprofiler.hooks.checksum" (dict "root" $ "pod" "gateway") | quote }}
        kubectl.kubernetes.io/default-container: nginx
        prometheus.io/scrape: "true"
        prometheus.io/port: "9090"
    spec:
      {{- include "xprofiler.podSettings" . | nindent 6 }}
      automountServiceAccountToken: false
      # nginx finishes the pages that people are waiting for.
      terminationGracePeriodSeconds: 300
      containers:
        - name: nginx
          image: {{ include "xprofiler.image" (dict "root" $ "image" .Values.gateway.image) | quote }}
          imagePullPolicy: {{ .Values.gateway.image.pullPolicy }}
          command: [sh, /etc/gateway/start.sh]
          ports:
            - name: http
              containerPort: 8080
          {{- /* A new gateway waits until it can reach a viewer. After that it stays ready, since its cache can answer alone. */}}
          startupProbe:
            httpGet:
              path: {{ $prefix }}/healthz
              port: http
            periodSeconds: 2
            timeoutSeconds: 30
            failureThreshold: 1800
          readinessProbe:
            httpGet:
              path: {{ $prefix }}/readyz
              port: http
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            tcpSocket:
              port: http
            failureThreshold: 6
          lifecycle:
            preStop:
              sleep:
                seconds: 5
          {{- /* Beside the cache, the disk holds answers that are under way, and the log. */}}
          {{- $disk := printf "%dMi" (add (int .Values.gateway.cacheMiB) 1024) }}
          {{- include "xprofiler.container" (dict "root" $ "resources" .Values.gateway.resources "cpu" 2 "disk" $disk) | nindent 10 }}
          volumeMounts:
            - name: config
              mountPath: /etc/gateway
            - name: tmp
              mountPath: /tmp
            {{- if .Values.auth.secretName }}
            - name: auth
              mountPath: /etc/auth
              readOnly: true
            {{- end }}
        - name: companion
          image: {{ include "xprofiler.image" (dict "root" $ "image" .Values.hooks.image) | quote }}
          imagePullPolicy: {{ .Values.hooks.image.pullPolicy }}
          command: [python3, -u, /opt/chart/hooks]
          args:
            - viewer.gateway_sidecar
            - --sessions={{ ternary (int .Values.prewarm.sessions) 0 .Values.prewarm.enabled }}
            - --poll-seconds={{ int .Values.pollSeconds }}
            - --path-prefix={{ $prefix }}
          {{- with include "xprofiler.env" (list .Values.hooks.env) }}
          env:
            {{- . | nindent 12 }}
          {{- end }}
          ports:
            - name: metrics
              containerPort: 9090
          lifecycle:
            preStop:
              sleep:
                seconds: 5
          {{- include "xprofiler.container" (dict "root" $ "resources" .Values.hooks.resources) | nindent 10 }}
          volumeMounts:
            {{- include "xprofiler.hooks.mounts" . | nindent 12 }}
      volumes:
        - name: config
          configMap:
            name: {{ $name }}-gateway
        - name: tmp
          emptyDir: {}
        {{- with .Values.auth.secretName }}
        - name: auth
          secret:
            secretName: {{ quote . }}
            items:
              - key: auth
                path: auth
        {{- end }}
        {{- include "xprofiler.hooks.volumes" (dict "configMap" (print $name "-hooks") "pod" "gateway") | nindent 8 }}
{{- end }}
