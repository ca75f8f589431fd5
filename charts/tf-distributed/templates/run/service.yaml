{{- if ne .Values.mode "servers" }}
{{- $name := include "tf-distributed.fullname" . }}
# Where the tasks meet. Its address exists before any pod does and outlives them all, so no DNS cache delays a start.
apiVersion: v1
kind: Service
metadata:
  {{- include "tf-distributed.metadata" (list . (printf "%s-leader" $name)) | nindent 2 }}
spec:
  publishNotReadyAddresses: true
  selector:
    {{- include "tf-distributed.selectorLabels" . | nindent 4 }}
    app.kubernetes.io/component: {{ include "tf-distributed.roles.leader" . }}
    batch.kubernetes.io/job-completion-index: "0"
    tf-distributed/generation: {{ include "tf-distributed.generation" . | quote }}
  ports:
    - {name: control, port: {{ int .Values.controlPort }}}
{{- end }}
