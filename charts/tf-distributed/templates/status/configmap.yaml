{{- /*
The reporter adds status.json, and the text under the key that `key` names. So what an earlier generation left is never
shown as this one's, and no field has two writers.
*/}}
{{- if include "tf-distributed.hasStatus" . }}
{{- $name := include "tf-distributed.fullname" . }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-status
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "tf-distributed.labels" . | nindent 4 }}
    app.kubernetes.io/component: status
data:
  key: text-{{ include "tf-distributed.generation" . }}
  hint: |
    {{- if .Values.run.suspend }}
    {{ $name }}: suspended

    Reason    run.suspend is set
    {{- else }}
    {{ $name }}: no report yet

    The pod that writes this has not started. It needs the run's image, a node, and room in the quota.
    If that takes long, the tasks may be waiting for the same:

      kubectl --namespace {{ .Release.Namespace }} get events --field-selector type=Warning
    {{- end }}
{{- end }}
