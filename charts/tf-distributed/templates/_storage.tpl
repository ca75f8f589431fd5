{{/*
The name of the claim that the chart creates, or nothing if it creates none. A claim's class and access mode are
immutable, so other ones have to give another name.
Usage: include "tf-distributed.storage.createdClaim" .
*/}}
{{- define "tf-distributed.storage.createdClaim" -}}
{{- with .Values.storage }}
{{- if and .enabled (not .existingClaim) (not .hostPath) }}
{{- list (include "tf-distributed.fullname" $) "shared" (eq .accessMode "ReadWriteMany" | ternary "rwx" "") .storageClassName | compact | join "-" }}
{{- end }}
{{- end }}
{{- end }}

{{/* "true" if only one node can mount /shared. Usage: include "tf-distributed.storage.onOneNode" . */}}
{{- define "tf-distributed.storage.onOneNode" -}}
{{- if and (include "tf-distributed.storage.createdClaim" .) (eq .Values.storage.accessMode "ReadWriteOnce") }}true{{ end }}
{{- end }}

{{/* The volume at /shared. Usage: include "tf-distributed.storage.volume" . */}}
{{- define "tf-distributed.storage.volume" -}}
- name: shared
  {{- if not .Values.storage.enabled }}
  emptyDir: {}
  {{- else if .Values.storage.hostPath }}
  hostPath: {path: {{ toJson .Values.storage.hostPath }}, type: DirectoryOrCreate}
  {{- else }}
  persistentVolumeClaim:
    claimName: {{ .Values.storage.existingClaim | default (include "tf-distributed.storage.createdClaim" .) | quote }}
  {{- end }}
{{- end }}
