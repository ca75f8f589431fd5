{{- if include "tf-distributed.isRun" . }}
# Where the tasks meet. Its address exists before any pod does and outlives them all, so no DNS cache delays a start.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "tf-distributed.fullname" . }}-leader
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "tf-distributed.labels" . | nindent 4 }}
spec:
  publishNotReadyAddresses: true
  selector:
    {{- include "tf-distributed.selectorLabels" . | nindent 4 }}
    app.kubernetes.io/component: {{ include "tf-distributed.leader" . }}
    batch.kubernetes.io/job-completion-index: "0"
    tf-distributed/generation: {{ include "tf-distributed.generation" . | quote }}
  ports:
    - name: control
      port: {{ int .Values.controlPort }}
    - name: metrics
      port: {{ include "tf-distributed.metricsPort" . }}
{{- end }}
