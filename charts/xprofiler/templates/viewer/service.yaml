{{- $name := include "xprofiler.fullname" . }}
apiVersion: v1
kind: Service
metadata:
  name: {{ $name | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "xprofiler.labels" . | nindent 4 }}
    {{- if and .Values.proxy.enabled .Values.proxy.cliZone }}
    # What `xprofiler list --gke` looks for.
    role: xprofiler-proxy-service
    instance: {{ $name | quote }}
    zone: {{ .Values.proxy.cliZone | trim | lower }}
    {{- end }}
  {{- $annotations := dict "log-directory" (include "xprofiler.logdir" .) }}
  annotations:
    {{- merge $annotations (.Values.service.annotations | default dict) | include "xprofiler.textMap" | nindent 4 }}
spec:
  type: {{ .Values.service.type }}
  {{- with .Values.service.loadBalancerSourceRanges }}
  loadBalancerSourceRanges:
    {{- include "xprofiler.yaml" . | nindent 4 }}
  {{- end }}
  selector:
    {{- include "xprofiler.selectorLabels" . | nindent 4 }}
    app.kubernetes.io/component: {{ ternary "gateway" "viewer" .Values.gateway.enabled }}
  ports:
    - name: http
      port: {{ int .Values.service.port }}
      targetPort: http
