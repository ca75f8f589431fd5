{{/*
The claim that holds the logdir, if one does: named by pvc://, or mounted at or above an absolute path.
Usage: include "xprofiler.claim.name" .
*/}}
{{- define "xprofiler.claim.name" -}}
{{- $logdir := include "xprofiler.logdir" . | fromJson }}
{{- if eq $logdir.scheme "pvc" }}
{{- $logdir.source }}
{{- else }}
{{- $path := printf "%s/" $logdir.url }}
{{- $nearest := dict "mountPath" "" "name" "" }}
{{- range .Values.volumeMounts }}
{{- $mountPath := printf "%s/" (.mountPath | default "" | clean) }}
{{- if and (hasPrefix $mountPath $path) (gt (len $mountPath) (len $nearest.mountPath)) }}
{{- $nearest = dict "mountPath" $mountPath "name" .name }}
{{- end }}
{{- end }}
{{- range .Values.volumes }}
{{- if eq (toString .name) (toString $nearest.name) }}
{{- dig "persistentVolumeClaim" "claimName" "" . }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{/*
The key of the label that marks where the claim is in use. Viewers carry it, and the claim hook puts it on
the pod that had the claim first. It names no release, so that all releases on one claim stay together.
Usage: include "xprofiler.claim.label" .
*/}}
{{- define "xprofiler.claim.label" -}}
{{- $claim := include "xprofiler.claim.name" . }}
{{- if not $claim }}
{{- fail (printf "followClaim: logdir %q is not on a claim. Use pvc://claim/path, or turn followClaim off." .Values.logdir) }}
{{- end -}}
claim.xprofiler/{{ include "xprofiler.values.dnsName" (list $claim 63) }}
{{- end }}

{{/* More labels for the pods that mount the claim, as YAML. Usage: include "xprofiler.claim.labels" . | fromYaml */}}
{{- define "xprofiler.claim.labels" -}}
{{- if .Values.followClaim -}}
{{ include "xprofiler.claim.label" . }}: in-use
{{- end }}
{{- end }}

{{/*
Their affinity, as JSON. A pod that matches its own required term may go anywhere while no other pod matches it.
Usage: include "xprofiler.claim.affinity" .
*/}}
{{- define "xprofiler.claim.affinity" -}}
{{- $affinity := .Values.affinity | default dict | deepCopy }}
{{- if .Values.followClaim }}
{{- $required := "requiredDuringSchedulingIgnoredDuringExecution" }}
{{- $podAffinity := $affinity.podAffinity | default dict }}
{{- if get $podAffinity $required }}
{{- fail (printf "affinity.podAffinity.%s: the scheduler would look for one pod that matches both this and followClaim. Make the term a preferred one, or turn followClaim off." $required) }}
{{- end }}
{{- $selector := dict "matchLabels" (include "xprofiler.claim.labels" . | fromYaml) }}
{{- $term := dict "topologyKey" "kubernetes.io/hostname" "labelSelector" $selector }}
{{- $_ := set $affinity "podAffinity" (set $podAffinity $required (list $term)) }}
{{- end }}
{{- toJson $affinity }}
{{- end }}

{{/* Whether the claim hook runs. followClaim needs it even with no preflight. Usage: if include "xprofiler.claim.checked" . */}}
{{- define "xprofiler.claim.checked" -}}
{{- $wanted := and (or .Values.preflight.enabled .Values.followClaim) (not (include "xprofiler.parked" .)) }}
{{- if and $wanted (include "xprofiler.claim.name" .) }}true{{ end }}
{{- end }}

{{/* The metadata of what the hook needs. It runs before the release's other objects exist. Usage: include "xprofiler.claim.metadata" . */}}
{{- define "xprofiler.claim.metadata" -}}
{{ include "xprofiler.metadata" (list . "-claim" "status") }}
annotations:
  {{- include "xprofiler.status.hook" (list "pre-install,pre-upgrade" -1) | nindent 2 }}
{{- end }}
