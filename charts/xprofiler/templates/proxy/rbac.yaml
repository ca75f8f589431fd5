{{- if .Values.proxy.enabled }}
{{- $name := include "xprofiler.fullname" . }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}-proxy
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "xprofiler.labels" . | nindent 4 }}
    app.kubernetes.io/component: proxy
  {{- /* Off the node's network, Workload Identity decides who registers. */}}
  {{- with include "xprofiler.textMap" (pick (.Values.serviceAccount.annotations | default dict) "iam.gke.io/gcp-service-account") }}
  annotations:
    {{- . | nindent 4 }}
  {{- end }}
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}-proxy
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "xprofiler.labels" . | nindent 4 }}
    app.kubernetes.io/component: proxy
rules:
  - apiGroups: [""]
    resources: [services]
    resourceNames: [{{ $name | quote }}]
    verbs: [get, patch]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [{{ $name }}-proxy]
    verbs: [get, patch]
  # To see whether another release has the same id.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}-proxy
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "xprofiler.labels" . | nindent 4 }}
    app.kubernetes.io/component: proxy
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ $name }}-proxy
subjects:
  - kind: ServiceAccount
    name: {{ $name }}-proxy
    namespace: {{ .Release.Namespace | quote }}
{{- end }}
