{{- if and .Values.rbac.create (ne .Values.mode "servers") }}
{{- $name := printf "%s-gate" (include "tf-distributed.fullname" .) }}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "tf-distributed.metadata" (list . $name) | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get]
    resourceNames:
      {{- $generation := include "tf-distributed.generation" . }}
      {{- range $role, $_ := include "tf-distributed.roles" . | fromJson }}
      - {{ include "tf-distributed.roles.workload" (list $ $role $generation) }}
      {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "tf-distributed.metadata" (list . $name) | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
  - kind: ServiceAccount
    name: {{ include "tf-distributed.serviceAccountName" . | quote }}
    namespace: {{ .Release.Namespace | quote }}
{{- end }}
