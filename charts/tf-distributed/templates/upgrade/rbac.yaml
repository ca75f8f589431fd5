{{- if include "tf-distributed.hasUpgradeHook" . }}
{{- $name := include "tf-distributed.fullname" . }}
{{- $generation := include "tf-distributed.generation" . }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "tf-distributed.upgrade.metadata" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "tf-distributed.upgrade.metadata" . | nindent 2 }}
rules:
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, delete]
    resourceNames:
      {{- range $role, $_ := include "tf-distributed.jobs" . | fromYaml }}
      - {{ $name }}-{{ $role }}-{{ $generation }}
      {{- end }}
      {{- if include "tf-distributed.hasStatus" . }}
      - {{ include "tf-distributed.status.job" (dict "root" $ "generation" $generation) }}
      {{- end }}
  {{- /* To see the current run, and to note on the Service that it has succeeded. */}}
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [get]
  - apiGroups: [""]
    resources: [services]
    verbs: [get, patch]
    resourceNames:
      - {{ quote $name }}
  {{- if .Release.IsUpgrade }}
  {{- /* For the trial. */}}
  - apiGroups: [""]
    resources: [pods, events]
    verbs: [list]
  - apiGroups: [apps]
    resources: [replicasets]
    verbs: [get]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, patch]
    resourceNames:
      - {{ include "tf-distributed.upgrade.job" . }}
  - apiGroups: [apps]
    resources: [replicasets]
    verbs: [patch]
    resourceNames:
      - {{ $name }}-upgrade
  {{- /* For the set-up trial. */}}
  - apiGroups: [""]
    resources: [secrets, configmaps]
    verbs: [get]
    resourceNames:
      - {{ include "tf-distributed.upgrade.record" . }}
      {{- range include "tf-distributed.upgrade.earlierRecords" . | fromJsonArray }}
      - {{ . }}
      {{- end }}
      - {{ $name }}-fingerprints
  - apiGroups: ["", apps]
    resources: [secrets, replicasets]
    verbs: [get, patch]
    resourceNames:
      - {{ $name }}-setup-trial
  {{- else }}
  {{- /* With no trial, the hook looks up what the tasks will mount or read. */}}
  {{- range include "tf-distributed.upgrade.required" . | fromJsonArray }}
  {{- if ne (first .) "persistentvolumeclaims" }}
  - apiGroups: [""]
    resources: [{{ first . }}]
    verbs: [get]
    resourceNames:
      - {{ index . 1 | include "tf-distributed.text" }}
  {{- end }}
  {{- end }}
  {{- end }}
  {{- if include "tf-distributed.upgrade.barrier" . }}
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [get, create]
  - apiGroups: [""]
    resources: [services]
    verbs: [get]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "tf-distributed.upgrade.metadata" . | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ $name }}-upgrade
subjects:
  - kind: ServiceAccount
    name: {{ $name }}-upgrade
    namespace: {{ .Release.Namespace | quote }}
{{- end }}
