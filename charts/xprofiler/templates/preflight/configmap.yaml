{{- with $events := include "xprofiler.preflight.events" . }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "xprofiler.fullname" $ }}-preflight
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "xprofiler.labels" $ | nindent 4 }}
    app.kubernetes.io/component: preflight
  annotations:
    helm.sh/hook: {{ $events }}
    helm.sh/hook-weight: "-20"
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded,hook-failed
{{ include "xprofiler.hooks.data" (dict "root" $ "pods" (list "preflight")) }}
{{- end }}
