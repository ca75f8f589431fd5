apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "xprofiler.metadata" (list . "" "viewer") | nindent 2 }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ int .Values.replicaCount }}
  {{- end }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 25%}
  selector:
    matchLabels:
      {{- include "xprofiler.componentLabels" (list . "viewer") | nindent 6 }}
  template:
    {{- include "xprofiler.viewer.pod" (list . "viewer") | nindent 4 }}
