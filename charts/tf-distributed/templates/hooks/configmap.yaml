{{- /* The code at /opt/chart/hooks. It is no part of the generation: an upgrade changes it under running pods. */}}
{{- $hooks := list "training.server" }}
{{- if include "tf-distributed.isRun" . }}
  {{- $hooks = concat $hooks (list "training.gate" "training.launcher") }}
{{- end }}
{{- if or .Values.setup.downloads .Values.setup.repositories }}
  {{- $hooks = append $hooks "setup.stage" }}
{{- end }}
{{- if .Values.setup.packages }}
  {{- $hooks = append $hooks "training.packages" }}
{{- end }}
{{- if include "tf-distributed.tpu.isCloud" . }}
  {{- $hooks = append $hooks "tpu.discover" }}
{{- end }}
{{- if include "tf-distributed.capture.enabled" . }}
  {{- $hooks = append $hooks "training.capture" }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "tf-distributed.fullname" . }}-hooks-{{ include "tf-distributed.generation" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "tf-distributed.labels" . | nindent 4 }}
data:
  __main__.py: {{ .Files.Get "files/loader.py" | include "tf-distributed.block" }}
  {{- include "tf-distributed.hooks.data" (dict "root" $ "hooks" $hooks) | nindent 2 }}
