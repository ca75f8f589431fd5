{{- if and .Values.readyCheck.enabled (not (include "xprofiler.parked" .)) }}
{{- $name := printf "%s-ready" (include "xprofiler.fullname" .) }}
{{- $metadata := include "xprofiler.metadata" (list . "-ready" "status") }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- $metadata | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- $metadata | nindent 2 }}
rules:
  - apiGroups: [apps]
    resources: [deployments, statefulsets]
    verbs: [list]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  - apiGroups: [""]
    resources: [events]
    verbs: [list, create]
  # With the proxy off, the Job removes the proxy-url that an earlier revision's agent left.
  - apiGroups: [""]
    resources: [services]
    resourceNames: [{{ include "xprofiler.fullname" . | quote }}]
    verbs: [get{{ if not .Values.proxy.enabled }}, patch{{ end }}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}
{{- end }}
