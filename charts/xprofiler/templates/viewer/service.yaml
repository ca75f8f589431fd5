apiVersion: v1
kind: Service
metadata:
  name: {{ include "xprofiler.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "xprofiler.labels" . | nindent 4 }}
  annotations:
    {{- include "xprofiler.values.textMap" (list "service.annotations" .Values.service.annotations) | nindent 4 }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "xprofiler.selectorLabels" . | nindent 4 }}
    app.kubernetes.io/component: viewer
  ports:
    - {name: http, port: {{ int .Values.service.port }}, targetPort: http}
