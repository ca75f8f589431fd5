{{- with .Values.storage }}
{{- if include "tf-distributed.storage.createdClaim" $ }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "tf-distributed.metadata" (list $ (include "tf-distributed.storage.createdClaim" $)) | nindent 2 }}
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
spec:
  accessModes: [{{ .accessMode }}]
  {{- with .storageClassName }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests:
      storage: {{ .size | quote }}
{{- end }}
{{- end }}
