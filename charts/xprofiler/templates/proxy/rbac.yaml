{{- if .Values.proxy.enabled }}
{{- $name := printf "%s-proxy" (include "xprofiler.fullname" .) }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "xprofiler.metadata" (list . "-proxy" "proxy") | nindent 2 }}
  {{- /* Off the node's network, Workload Identity decides who registers. */}}
  {{- with pick (.Values.serviceAccount.annotations | default dict) "iam.gke.io/gcp-service-account" }}
  annotations: {{ toJson . }}
  {{- end }}
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "xprofiler.metadata" (list . "-proxy" "proxy") | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [services]
    resourceNames: [{{ include "xprofiler.fullname" . | quote }}]
    verbs: [get, patch]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [{{ $name }}]
    verbs: [get, patch]
  # To see whether another release has the same id.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "xprofiler.metadata" (list . "-proxy" "proxy") | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}
{{- end }}
