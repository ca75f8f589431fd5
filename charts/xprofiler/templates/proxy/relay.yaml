{{- /*
An agent on the node's network has no label or address by which a NetworkPolicy could admit it. But Kubernetes lets a
node reach its own pods whatever the policy. So the agent calls this pod, which shares its node and admits nobody else.
*/}}
{{- if include "xprofiler.proxy.hasRelay" . }}
{{- $name := include "xprofiler.fullname" . }}
{{- $metadata := dict "name" (print $name "-relay") "namespace" .Release.Namespace "labels" (set (include "xprofiler.labels" . | fromYaml) "app.kubernetes.io/component" "relay") }}
{{- $selector := set (include "xprofiler.selectorLabels" . | fromYaml) "app.kubernetes.io/component" "relay" }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- toYaml $selector | nindent 6 }}
  policyTypes: [Ingress]
---
apiVersion: v1
kind: Service
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  selector:
    {{- toYaml $selector | nindent 4 }}
  ports:
    - name: http
      port: 8080
      targetPort: http
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  replicas: {{ include "xprofiler.parked" . | empty | ternary 1 0 }}
  strategy:
    type: Recreate # an old pod would hold the new ones to its node, which the values may no longer allow
  selector:
    matchLabels:
      {{- toYaml $selector | nindent 6 }}
  template:
    metadata:
      labels:
        {{- toYaml $selector | nindent 8 }}
        xprofiler/proxy-endpoint: {{ .Values.proxy.endpoint }}
        sidecar.istio.io/inject: "false" # the agent is outside the mesh
      annotations:
        checksum/hooks: {{ include "xprofiler.hooks.checksum" (dict "root" $ "pod" "relay") | quote }}
    spec:
      {{- include "xprofiler.podSettings" . | nindent 6 }}
      automountServiceAccountToken: false
      {{- with include "xprofiler.proxy.affinity" . | trim }}
      affinity:
        {{- . | nindent 8 }}
      {{- end }}
      containers:
        - name: relay
          image: {{ include "xprofiler.image" (dict "root" $ "image" .Values.hooks.image) | quote }}
          imagePullPolicy: {{ .Values.hooks.image.pullPolicy }}
          command: [python3, -u, /opt/chart/hooks]
          args:
            - viewer.relay
            - {{ include "xprofiler.access.host" . }}
          ports:
            - name: http
              containerPort: 8080
          readinessProbe:
            tcpSocket:
              port: http
            periodSeconds: 2
          {{- include "xprofiler.container" (dict "root" $ "resources" .Values.hooks.resources) | nindent 10 }}
          volumeMounts:
            {{- include "xprofiler.hooks.mounts" . | nindent 12 }}
      volumes:
        {{- include "xprofiler.hooks.volumes" (dict "configMap" (print $name "-hooks") "pod" "relay") | nindent 8 }}
{{- end }}
