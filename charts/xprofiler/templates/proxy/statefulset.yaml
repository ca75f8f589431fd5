{{- if .Values.proxy.enabled }}
{{- $service := include "xprofiler.fullname" . }}
{{- $name := printf "%s-proxy" $service }}
# Unlike a Deployment, a StatefulSet starts no second agent while the first is still there.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ include "xprofiler.values.dnsName" (list $name 52) }} # longer names leave no room for its pod's labels
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "xprofiler.labels" . | nindent 4 }}
    app.kubernetes.io/component: proxy
spec:
  replicas: {{ ternary 1 0 (empty (include "xprofiler.parked" .)) }}
  serviceName: {{ $name }}
  podManagementPolicy: Parallel # so that an upgrade replaces a pod that never became ready
  minReadySeconds: 3 # an agent that exits at once looks ready for a moment
  selector:
    matchLabels:
      {{- include "xprofiler.componentLabels" (list . "proxy") | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "xprofiler.componentLabels" (list . "proxy") | nindent 8 }}
        xprofiler/proxy-endpoint: {{ .Values.proxy.endpoint }}
      annotations:
        checksum/hooks: {{ (.Files.Glob "files/hooks/{proxy/*.py,status/cluster.py}").AsConfig | sha256sum | quote }}
    spec:
      {{- include "xprofiler.podDefaults" . | nindent 6 }}
      serviceAccountName: {{ $name }}
      automountServiceAccountToken: false
      {{- if .Values.proxy.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      {{- if eq .Values.proxy.endpoint "request-endpoint" }}
      affinity:
        podAntiAffinity:
          {{- include "xprofiler.proxy.antiAffinity" . | nindent 10 }}
      {{- end }}
      containers:
        - name: register
          {{- include "xprofiler.hookContainer" . | nindent 10 }}
          args:
            - proxy.register
            - --namespace={{ .Release.Namespace }}
            - --service={{ $service }}
            - --config-map={{ $name }}
            - --region={{ include "xprofiler.proxy.region" . }}
            - {{ include "xprofiler.values.literal" (list "proxy.configUrl" (print "--config-url=" (include "xprofiler.proxy.configUrl" .))) | toJson }}
            - --endpoint={{ .Values.proxy.endpoint }}
            - --health-url={{ include "xprofiler.access.healthUrl" . }}
            {{- with include "xprofiler.pathPrefix" . }}
            - --path={{ . }}/
            {{- end }}
            - --folder=/run/proxy
          readinessProbe:
            exec:
              command: [test, -e, /run/proxy/ready]
            periodSeconds: 3
            timeoutSeconds: 5
          volumeMounts:
            - {name: hooks, mountPath: /opt/chart/hooks}
            - {name: tmp, mountPath: /tmp}
            - {name: handover, mountPath: /run/proxy}
            - {name: api, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
        - name: agent
          {{- include "xprofiler.values.image" (list . "proxy.image" .Values.proxy.image) | nindent 10 }}
          command:
            - /bin/bash
            - -c
            - |
              {{- include "xprofiler.values.literal" (list "files/agent.sh" (.Files.Get "files/agent.sh" | replace "\r" "" | trim)) | nindent 14 }}
            - agent.sh
          args:
            - /run/proxy/agent
            - /opt/bin/proxy-forwarding-agent
            - --host={{ include "xprofiler.access.host" . }}
            - --proxy-timeout={{ int .Values.proxy.timeoutSeconds }}s
          env: {{ include "xprofiler.values.env" (list (list "proxy.env" .Values.proxy.env)) }}
          resources: {{ .Values.proxy.resources | default dict | toJson }}
          securityContext: {{ .Values.securityContext | default dict | toJson }}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: handover, mountPath: /run/proxy, readOnly: true}
      volumes:
        {{- include "xprofiler.hooks.volume" (list . (printf "%s-hooks" $service)) | nindent 8 }}
        - {name: tmp, emptyDir: {}}
        - {name: handover, emptyDir: {}}
        # The usual token, but for the register container alone: the agent handles what strangers send.
        - name: api
          projected:
            sources:
              - serviceAccountToken: {path: token}
              - configMap: {name: kube-root-ca.crt}
{{- end }}
