{{- with .Values.ingress }}
{{- if .enabled }}
{{- $name := include "xprofiler.fullname" $ }}
{{- /* A large profile takes minutes to open, and ingress-nginx waits for one. Other controllers ignore this. */}}
{{- $defaults := dict "nginx.ingress.kubernetes.io/proxy-read-timeout" "600" }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ $name | quote }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "xprofiler.labels" $ | nindent 4 }}
  annotations:
    {{- include "xprofiler.values.textMap" (list "ingress.annotations" (mergeOverwrite $defaults (.annotations | default dict))) | nindent 4 }}
spec:
  {{- with .className }}
  ingressClassName: {{ toJson . }}
  {{- end }}
  {{- with .tls }}
  tls:
    {{- range $i, $item := . }}
    {{- if not (and (kindIs "map" $item) (empty (omit $item "secretName" "hosts")) (kindIs "slice" ($item.hosts | default list))) }}
    {{- fail (printf "ingress.tls[%d]: write each item as {secretName: my-tls, hosts: [profiles.example.com]}." $i) }}
    {{- end }}
    - secretName: {{ include "xprofiler.values.text" (list "ingress.tls.secretName" ($item.secretName | default "")) | toJson }}
      {{- with $item.hosts }}
      hosts:
        {{- range . }}
        - {{ include "xprofiler.access.hostname" (list (printf "ingress.tls[%d].hosts" $i) .) | quote }}
        {{- end }}
      {{- end }}
    {{- end }}
  {{- end }}
  rules:
    {{- range include "xprofiler.access.ingressHosts" $ | fromJsonArray }}
    - host: {{ .host | quote }}
      http:
        paths:
          {{- range .paths }}
          - path: {{ toJson .path }}
            pathType: {{ .pathType }}
            backend:
              service:
                name: {{ $name | quote }}
                port: {number: {{ int $.Values.service.port }}}
          {{- end }}
    {{- end }}
{{- end }}
{{- end }}
