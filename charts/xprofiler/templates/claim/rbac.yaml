{{- if include "xprofiler.claim.checked" . }}
{{- $name := include "xprofiler.fullname" . }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "xprofiler.claim.metadata" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "xprofiler.claim.metadata" . | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [get, list]
  # Which pod to label is not known until the hook runs. The right ends with the hook.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list{{ if .Values.followClaim }}, patch{{ end }}]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "xprofiler.claim.metadata" . | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ $name }}-claim
subjects:
  - kind: ServiceAccount
    name: {{ $name }}-claim
    namespace: {{ .Release.Namespace | quote }}
{{- end }}
