{{- if .Values.proxy.enabled }}
# The register container saves its registration here. Helm leaves alone the data that no template holds.
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "xprofiler.metadata" (list . "-proxy" "proxy") | nindent 2 }}
    xprofiler/proxy-registration: "true"
{{- end }}
