{{- if .Values.networkPolicy.enabled }}
{{- $name := include "xprofiler.fullname" . }}
{{- $front := ternary "gateway" "viewer" .Values.gateway.enabled }}
{{- $hostProxy := and .Values.proxy.enabled .Values.proxy.hostNetwork }}
{{- $exposed := or .Values.ingress.enabled .Values.httpRoute.enabled (ne .Values.service.type "ClusterIP") $hostProxy }}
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
      {{- /* Only the user knows where an ingress controller or a node's traffic comes from. */}}
      {{- if or .Values.networkPolicy.from (not $exposed) }}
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
