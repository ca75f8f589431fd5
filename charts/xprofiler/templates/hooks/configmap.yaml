{{- /* The code of the pods that start after the release's objects exist. The earlier checks bring their own. */}}
{{- $hooks := list "viewer.keeper" "viewer.judge" "viewer.install" "viewer.check" }}
{{- if .Values.gateway.enabled }}
  {{- $hooks = append $hooks "viewer.companion" }}
{{- end }}
{{- if .Values.proxy.enabled }}
  {{- $hooks = append $hooks "proxy.register" }}
{{- end }}
{{- if and .Values.readyCheck.enabled (not (include "xprofiler.parked" .)) }}
  {{- $hooks = append $hooks "status.ready" }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "xprofiler.fullname" . }}-hooks
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "xprofiler.labels" . | nindent 4 }}
data:
  {{- include "xprofiler.hooks.data" (dict "root" $ "hooks" $hooks) | nindent 2 }}
