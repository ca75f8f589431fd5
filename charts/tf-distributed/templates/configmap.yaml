{{- /* Named by generation, so that an upgrade changes no file under a task that is still saving. */}}
{{- $generation := include "tf-distributed.generation" . }}
{{- $name := include "tf-distributed.fullname" . }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "tf-distributed.metadata" (list . (printf "%s-run-%s" $name $generation)) | nindent 2 }}
data:
  {{- include "tf-distributed.generation.files" (list . $generation) | nindent 2 }}
  {{- /* No part of the generation: this changes under running tasks. */}}
  rules.json: {{ dict "deadline_seconds" (int .Values.run.deadlineSeconds) | toJson | quote }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "tf-distributed.metadata" (list . (printf "%s-hooks-%s" $name $generation)) | nindent 2 }}
data:
  {{- include "tf-distributed.hooks.data" . | nindent 2 }}
