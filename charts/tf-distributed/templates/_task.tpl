{{/*
The parts of a task's pod that Jobs and servers have in common.
Usage of each: include "tf-distributed.task.metadata" (list $ "worker" $generation)
*/}}
{{- define "tf-distributed.task.metadata" -}}
{{- $root := first . }}
{{- $labels := dict "tf-distributed/generation" (index . 2) }}
{{- $annotations := dict "kubectl.kubernetes.io/default-container" "tensorflow" }}
{{- $group := printf "%s-%s" (include "tf-distributed.fullname" $root) (index . 2) }}
{{- if eq $root.Values.scheduling.gang "coscheduling" }}
{{- $_ := set $labels "scheduling.x-k8s.io/pod-group" $group }}
{{- else if eq $root.Values.scheduling.gang "volcano" }}
{{- $_ := set $annotations "scheduling.k8s.io/group-name" $group }}
{{- end }}
{{- include "tf-distributed.pod.metadata" (list $root (index . 1) $labels $annotations) }}
{{- end }}

{{- define "tf-distributed.task.scheduling" -}}
{{- with (first .).Values.scheduling -}}
schedulerName: {{ .schedulerName | default (eq .gang "volcano" | ternary "volcano" "default-scheduler") | quote }}
{{- with .priorityClassName }}
priorityClassName: {{ quote . }}
{{- end }}
{{- end }}
{{- end }}

{{- define "tf-distributed.task.mounts" -}}
{{- include "tf-distributed.pod.mounts" (first .) }}
- {name: shm, mountPath: /dev/shm}
{{- if include "tf-distributed.setup.hasScratch" (first .) }}
- {name: scratch, mountPath: /data}
{{- end }}
{{- end }}

{{- define "tf-distributed.task.volumes" -}}
{{- include "tf-distributed.pod.volumes" (list (first .) (index . 2)) }}
- name: shm
  emptyDir: {medium: Memory, sizeLimit: {{ (first .).Values.shmSize }}}
{{- include "tf-distributed.setup.volumes" (first .) }}
{{- end }}
