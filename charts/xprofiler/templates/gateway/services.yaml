{{- /* How nginx finds any viewer, each viewer, and the warmer. */}}
{{- if .Values.gateway.enabled }}
{{- range $suffix, $component := dict "viewer" "viewer" "viewers" "viewer" "warmer" "warmer" }}
{{- if or (eq $component "viewer") $.Values.prewarm.enabled }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "xprofiler.fullname" $ }}-{{ $suffix }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "xprofiler.labels" $ | nindent 4 }}
    app.kubernetes.io/component: {{ $component }}
spec:
  {{- if eq $suffix "viewers" }}
  clusterIP: None
  {{- end }}
  selector:
    {{- include "xprofiler.selectorLabels" $ | nindent 4 }}
    app.kubernetes.io/component: {{ $component }}
  ports:
    - name: http
      port: 8080
      targetPort: http
{{- end }}
{{- end }}
{{- end }}
