{{- if .Values.networkPolicy.enabled }}
{{- $others := .Values.networkPolicy.extraFrom | default list }}
{{- if .Values.servers.loadBalancer.enabled }}
{{- range .Values.servers.loadBalancer.sourceRanges }}
{{- $others = append $others (dict "ipBlock" (dict "cidr" .)) }}
{{- end }}
{{- end }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "tf-distributed.metadata" (list . (include "tf-distributed.fullname" .)) | nindent 2 }}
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
    {{- with $others }}
    - from: {{ toJson . }}
      ports:
        - port: {{ include "tf-distributed.roles.port" $ }}
    {{- end }}
{{- end }}
