{{- /* How nginx finds any viewer, each viewer, and the warmer. */}}
{{- if .Values.gateway.enabled }}
{{- range $suffix, $component := dict "viewer" "viewer" "viewers" "viewer" "warmer" "warmer" }}
{{- if or (eq $component "viewer") $.Values.prewarm.enabled }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "xprofiler.metadata" (list $ (printf "-%s" $suffix) $component) | nindent 2 }}
spec:
  {{- if eq $suffix "viewers" }}
  clusterIP: None
  {{- end }}
  selector:
    {{- include "xprofiler.componentLabels" (list $ $component) | nindent 4 }}
  ports:
    - {name: http, port: 8080, targetPort: http}
{{- end }}
{{- end }}
{{- end }}
