{{- $ranges := .Values.service.loadBalancerSourceRanges }}
{{- if and $ranges (ne .Values.service.type "LoadBalancer") }}
{{- fail (printf "service.loadBalancerSourceRanges: a %s Service would ignore them. Set service.type=LoadBalancer, or use networkPolicy.from." .Values.service.type) }}
{{- end }}
{{- if hasKey (.Values.service.annotations | default dict) "proxy-url" }}
{{- fail "service.annotations: proxy-url is written by the proxy's hook. Remove it." }}
{{- end }}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "xprofiler.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "xprofiler.labels" . | nindent 4 }}
    {{- include "xprofiler.proxy.serviceLabels" . | nindent 4 }}
  {{- $annotations := dict "log-directory" (include "xprofiler.logdir" . | fromJson).url }}
  annotations:
    {{- include "xprofiler.values.textMap" (list "service.annotations" (merge $annotations (.Values.service.annotations | default dict))) | nindent 4 }}
spec:
  type: {{ .Values.service.type }}
  {{- with $ranges }}
  loadBalancerSourceRanges: {{ toJson . }}
  {{- end }}
  selector:
    {{- include "xprofiler.componentLabels" (list . (include "xprofiler.gateway.front" .)) | nindent 4 }}
  ports:
    - {name: http, port: {{ int .Values.service.port }}, targetPort: http}
