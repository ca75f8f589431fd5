{{- if .Values.proxy.enabled }}
# The register container saves its registration here. Helm leaves alone the data that no template holds.
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "xprofiler.fullname" . }}-proxy
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "xprofiler.labels" . | nindent 4 }}
    app.kubernetes.io/component: proxy
    xprofiler/proxy-registration: "true"
{{- end }}
