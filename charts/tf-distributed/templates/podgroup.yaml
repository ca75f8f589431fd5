{{- if ne .Values.scheduling.gang "none" }}
{{- $tasks := 0 }}
{{- range omit (include "tf-distributed.roles" . | fromJson) "evaluator" }}
{{- $tasks = add $tasks . }}
{{- end }}
apiVersion: {{ eq .Values.scheduling.gang "volcano" | ternary "scheduling.volcano.sh/v1beta1" "scheduling.x-k8s.io/v1alpha1" }}
kind: PodGroup
metadata:
  {{- include "tf-distributed.metadata" (list . (printf "%s-%s" (include "tf-distributed.fullname" .) (include "tf-distributed.generation" .))) | nindent 2 }}
spec:
  minMember: {{ $tasks }}
{{- end }}
