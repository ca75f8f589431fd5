{{- /* setup.json with its URLs whole, at /opt/chart/urls. The program's container does not mount it. */}}
{{- if include "tf-distributed.setup.hasSecrets" . }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "tf-distributed.fullname" . }}-urls-{{ include "tf-distributed.generation" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "tf-distributed.labels" . | nindent 4 }}
data:
  setup.json: {{ include "tf-distributed.setup.json" (dict "root" . "whole" true) | b64enc | quote }}
{{- end }}
