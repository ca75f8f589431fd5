{{- if .Values.networkPolicy.enabled }}
{{- $ranges := ternary .Values.servers.loadBalancer.sourceRanges list .Values.servers.loadBalancer.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "tf-distributed.fullname" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "tf-distributed.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels:
      {{- include "tf-distributed.selectorLabels" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    {{- /* On every port: NCCL picks its own. */}}
    - from:
        - podSelector:
            matchLabels:
              {{- include "tf-distributed.selectorLabels" . | nindent 14 }}
    {{- if or .Values.networkPolicy.extraFrom $ranges }}
    - from:
        {{- with .Values.networkPolicy.extraFrom }}
        {{- include "tf-distributed.yaml" . | nindent 8 }}
        {{- end }}
        {{- range $ranges }}
        - ipBlock:
            cidr: {{ quote . }}
        {{- end }}
      ports:
        - port: {{ include "tf-distributed.port" . }}
    {{- end }}
    {{- with .Values.networkPolicy.metricsFrom }}
    - from:
        {{- include "tf-distributed.yaml" . | nindent 8 }}
      ports:
        - port: {{ include "tf-distributed.metricsPort" $ }}
    {{- end }}
{{- end }}
