{{- if ne .Values.scheduling.gang "none" }}
{{- $tasks := 0 }}
{{- range omit (include "tf-distributed.roles" . | fromYaml) "evaluator" }}
  {{- $tasks = add $tasks .replicas }}
{{- end }}
apiVersion: {{ eq .Values.scheduling.gang "volcano" | ternary "scheduling.volcano.sh/v1beta1" "scheduling.x-k8s.io/v1alpha1" }}
kind: PodGroup
metadata:
  name: {{ include "tf-distributed.fullname" . }}-{{ include "tf-distributed.generation" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "tf-distributed.labels" . | nindent 4 }}
spec:
  minMember: {{ $tasks }}
  {{- if eq .Values.scheduling.gang "volcano" }}
  {{- with .Values.scheduling.queue }}
  queue: {{ quote . }}
  {{- end }}
  {{- with .Values.scheduling.priorityClassName }}
  priorityClassName: {{ quote . }}
  {{- end }}
  {{- end }}
{{- end }}
