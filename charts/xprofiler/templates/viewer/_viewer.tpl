{{/*
Where the viewer's pods mount the tree: their private folder of links to the logdir's files, which TensorBoard reads.
The workers write a capture at the path that TensorBoard reads, and they have the claim at /shared.
Usage: include "xprofiler.viewer.treeMount" .
*/}}
{{- define "xprofiler.viewer.treeMount" -}}
{{- ternary "/shared" "/var/tree" .Values.captureFromPage }}
{{- end }}

{{/* The mounts through which TensorBoard and the keeper see the same files. Usage: include "xprofiler.viewer.mounts" . */}}
{{- define "xprofiler.viewer.mounts" -}}
{{- $scheme := include "xprofiler.logdir.scheme" . -}}
- name: tmp
  mountPath: /tmp
{{- if ne $scheme "gs" }}
- name: tree
  mountPath: {{ include "xprofiler.viewer.treeMount" . }}
{{- else if .Values.credentials.secretName }}
- name: credentials
  mountPath: /var/run/secrets/storage
  readOnly: true
{{- end }}
{{- if eq $scheme "pvc" }}
- name: logdir
  mountPath: /logs
  readOnly: true
{{- else if eq $scheme "s3" }}
- name: mirror
  mountPath: /var/mirror
  readOnly: true
{{- end }}
{{- end }}

{{/* The user's affinity, with the terms for a claim. Usage: include "xprofiler.viewer.affinity" (dict "root" $ "component" "warmer") */}}
{{- define "xprofiler.viewer.affinity" -}}
{{- $terms := dict }}
{{- if .root.Values.followClaim }}
  {{- /* A pod that matches its own required term may go anywhere while no other pod matches it. */}}
  {{- $inUse := dict "matchLabels" (dict (include "xprofiler.claim.label" .root) "in-use") }}
  {{- $_ := set $terms "requiredDuringSchedulingIgnoredDuringExecution" (list (dict "topologyKey" "kubernetes.io/hostname" "labelSelector" $inUse)) }}
{{- end }}
{{- if and (eq .component "warmer") (include "xprofiler.logdir.claim" .root) }}
  {{- /* Without this, one viewer and its warmer could not share a ReadWriteOnce claim. */}}
  {{- $viewers := dict "matchLabels" (set (include "xprofiler.selectorLabels" .root | fromYaml) "app.kubernetes.io/component" "viewer") }}
  {{- $beside := dict "topologyKey" "kubernetes.io/hostname" "labelSelector" $viewers }}
  {{- $_ := set $terms "preferredDuringSchedulingIgnoredDuringExecution" (list (dict "weight" 100 "podAffinityTerm" $beside)) }}
{{- end }}
{{- with merge (.root.Values.affinity | default dict | deepCopy) (empty $terms | ternary dict (dict "podAffinity" $terms)) }}
  {{- include "xprofiler.yaml" . }}
{{- end }}
{{- end }}
