{{- /* Apart from the status, which the reporter may change. */}}
{{- if include "tf-distributed.hasStatus" . }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "tf-distributed.fullname" . }}-reporter
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "tf-distributed.labels" . | nindent 4 }}
{{ include "tf-distributed.hooks.data" (dict "root" $ "pods" (list "reporter")) }}
{{- end }}
