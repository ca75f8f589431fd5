{{- if ne .Values.mode "servers" }}
{{- $generation := include "tf-distributed.generation" . }}
{{- range $role, $replicas := include "tf-distributed.roles" . | fromJson }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "tf-distributed.metadata" (list $ (include "tf-distributed.roles.workload" (list $ $role $generation))) | nindent 2 }}
    app.kubernetes.io/component: {{ $role }}
    {{- with $.Values.scheduling.queue }}
    kueue.x-k8s.io/queue-name: {{ quote . }}
    {{- end }}
spec:
  {{- if $.Values.run.suspend }}
  suspend: true
  {{- end }}
  {{- with int $.Values.run.deadlineSeconds }}
  activeDeadlineSeconds: {{ . }}
  {{- end }}
  completionMode: Indexed
  completions: {{ int $replicas }}
  parallelism: {{ int $replicas }}
  {{- /* The leader keeps to run.backoffLimit. This is only a backstop for pods that never get as far as a launcher.
  It counts by index so that pods which die together do not lengthen each other's back-off. */}}
  backoffLimitPerIndex: 100
  podFailurePolicy:
    rules:
      - action: Ignore
        onPodConditions:
          - {type: DisruptionTarget, status: "True"}
      {{- /* hooks/errors.py explains these codes. */}}
      - action: FailJob
        onExitCodes: {operator: In, values: [3]}
      - action: FailIndex
        onExitCodes: {operator: In, values: [4]}
      - action: Ignore
        onExitCodes: {operator: In, values: [143]}
  template:
    {{- include "tf-distributed.run.pod" (list $ $role $generation) | nindent 4 }}
{{- end }}
{{- end }}
