{{- /* The set-up that the run has, so that the next upgrade tries only what it changes. */}}
{{- if include "tf-distributed.hasUpgradeHook" . }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "tf-distributed.fullname" . }}-fingerprints
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "tf-distributed.labels" . | nindent 4 }}
data:
  fingerprints: {{ (include "tf-distributed.upgrade.checks" . | fromJson).fingerprints | values | sortAlpha | join " " | quote }}
{{- end }}
