{{- if .Values.ingress.enabled }}
{{- $name := include "xprofiler.fullname" . }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ $name | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "xprofiler.labels" . | nindent 4 }}
  {{- /* A large profile takes minutes to open, and ingress-nginx waits for one. Other controllers ignore this. */}}
  {{- $defaults := dict "nginx.ingress.kubernetes.io/proxy-read-timeout" "600" }}
  {{- with mergeOverwrite $defaults (.Values.ingress.annotations | default dict) | include "xprofiler.textMap" }}
  annotations:
    {{- . | nindent 4 }}
  {{- end }}
spec:
  {{- with .Values.ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with .Values.ingress.tls }}
  tls:
    {{- range . }}
    - {{- with .secretName }}
      secretName: {{ include "xprofiler.text" . }}
      {{- end }}
      {{- with .hosts }}
      hosts:
        {{- range . }}
        - {{ trim . | lower | quote }}
        {{- end }}
      {{- end }}
      {{- if not (or .secretName .hosts) }} {} # the controller's own certificate, for every host
      {{- end }}
    {{- end }}
  {{- end }}
  rules:
    {{- range .Values.ingress.hosts }}
    - {{- with .host | default "" | trim | lower }}
      host: {{ quote . }}
      {{- end }}
      http:
        paths:
          {{- range .paths | default (list (dict "path" (include "xprofiler.pathPrefix" $ | default "/"))) }}
          - path: {{ include "xprofiler.text" .path }}
            pathType: {{ .pathType | default "Prefix" }}
            backend:
              service:
                name: {{ $name | quote }}
                port:
                  number: {{ int $.Values.service.port }}
          {{- end }}
    {{- end }}
{{- end }}
