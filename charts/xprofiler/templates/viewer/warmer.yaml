{{- /* A viewer of its own for pre-warming, so that nobody waits behind it and the HPA does not see its CPU. */}}
{{- if and .Values.gateway.enabled .Values.prewarm.enabled }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "xprofiler.metadata" (list . "-warmer" "warmer") | nindent 2 }}
spec:
  replicas: {{ include "xprofiler.parked" . | empty | ternary 1 0 }}
  selector:
    matchLabels:
      {{- include "xprofiler.componentLabels" (list . "warmer") | nindent 6 }}
  template:
    {{- include "xprofiler.viewer.pod" (list . "warmer") | nindent 4 }}
{{- end }}
