{{- if .Values.networkPolicy.enabled }}
{{- $name := include "xprofiler.fullname" . }}
{{- $front := ternary "gateway" "viewer" .Values.gateway.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $name | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "xprofiler.labels" . | nindent 4 }}
    app.kubernetes.io/component: {{ $front }}
spec:
  podSelector:
    matchLabels:
      {{- include "xprofiler.selectorLabels" . | nindent 6 }}
      app.kubernetes.io/component: {{ $front }}
  policyTypes: [Ingress]
  ingress:
    - ports:
        - port: 8080
      {{- if not (include "xprofiler.access.isOpen" .) }}
      from:
        - podSelector:
            matchLabels:
              {{- include "xprofiler.selectorLabels" . | nindent 14 }}
        {{- with .Values.networkPolicy.from }}
        {{- include "xprofiler.yaml" . | nindent 8 }}
        {{- end }}
      {{- end }}
    {{- if .Values.gateway.enabled }}
    - ports:
        - port: 9090 # metrics
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $name }}-viewer
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "xprofiler.labels" . | nindent 4 }}
    app.kubernetes.io/component: viewer
spec:
  podSelector:
    matchLabels:
      {{- include "xprofiler.selectorLabels" . | nindent 6 }}
    matchExpressions:
      - key: app.kubernetes.io/component
        operator: In
        values: [viewer, warmer]
  policyTypes: [Ingress]
  ingress:
    - ports:
        - port: 8080
      from:
        - podSelector:
            matchLabels:
              {{- include "xprofiler.selectorLabels" . | nindent 14 }}
            matchExpressions:
              - key: app.kubernetes.io/component
                operator: In
                values: [gateway, test]
    {{- end }}
{{- end }}
