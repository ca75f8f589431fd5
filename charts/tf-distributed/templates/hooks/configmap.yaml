{{- /* The code at /opt/chart/hooks. It is no part of the generation: an upgrade changes it under running pods. */}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "tf-distributed.fullname" . }}-hooks-{{ include "tf-distributed.generation" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "tf-distributed.labels" . | nindent 4 }}
  {{- with include "tf-distributed.tpu.beforeTheCheck" . }}
  annotations:
    {{ . }}
  {{- end }}
{{ include "tf-distributed.hooks.data" (dict "root" $ "pods" (list "task")) }}
