{{- /*
After a refused upgrade, Helm 3.21 and earlier take that revision for a good one, and the next --atomic rolls "back" to
it. They also stop a rollback at the first object that exists and is not the current revision's. So a refusal makes this
one, and such a rollback ends here with nothing changed. Its kind and this file's name put it before the other objects.
*/}}
{{- with include "tf-distributed.upgrade.barrier" . }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ . }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "tf-distributed.labels" $ | nindent 4 }}
automountServiceAccountToken: false
{{- end }}
