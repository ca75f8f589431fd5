{{- if .Values.networkPolicy.enabled }}
{{- $front := include "xprofiler.gateway.front" . }}
{{- $hostProxy := and .Values.proxy.enabled .Values.proxy.hostNetwork }}
{{- $exposed := or .Values.ingress.enabled .Values.httpRoute.enabled (ne .Values.service.type "ClusterIP") $hostProxy }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "xprofiler.metadata" (list . "" $front) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "xprofiler.componentLabels" (list . $front) | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 8080}]
      {{- /* Only the user knows where an ingress controller or a node's traffic comes from. */}}
      {{- if or .Values.networkPolicy.from (not $exposed) }}
      from:
        - podSelector:
            matchLabels:
              {{- include "xprofiler.selectorLabels" . | nindent 14 }}
        {{- range .Values.networkPolicy.from }}
        - {{ toJson . }}
        {{- end }}
      {{- end }}
    {{- if .Values.gateway.enabled }}
    - ports: [{port: 9090}] # metrics
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "xprofiler.metadata" (list . "-viewer" "viewer") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "xprofiler.selectorLabels" . | nindent 6 }}
    matchExpressions:
      - {key: app.kubernetes.io/component, operator: In, values: [viewer, warmer]}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 8080}]
      from:
        - podSelector:
            matchLabels:
              {{- include "xprofiler.selectorLabels" . | nindent 14 }}
            matchExpressions:
              - {key: app.kubernetes.io/component, operator: In, values: [gateway, test]}
    {{- end }}
{{- end }}
