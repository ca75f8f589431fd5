{{/*
What the spec of every pod starts with: identity and placement.
Usage: include "tf-distributed.pod.defaults" (list $ .Values.worker)
*/}}
{{- define "tf-distributed.pod.defaults" -}}
{{- $root := index . 0 }}
{{- $own := index . 1 }}
{{- $values := $root.Values }}
{{- $affinity := $own.affinity | default $values.affinity | default dict | deepCopy }}
{{- if and (not $values.storage.existingClaim) (eq $values.storage.accessMode "ReadWriteOnce") }}
{{- /* Only one node can mount the claim. The first pod matches its own term, and so may go anywhere. */}}
{{- $together := dict "topologyKey" "kubernetes.io/hostname" "labelSelector" (dict "matchLabels" (include "tf-distributed.selectorLabels" $root | fromYaml)) }}
{{- $required := "requiredDuringSchedulingIgnoredDuringExecution" }}
{{- $terms := append (dig "podAffinity" $required list $affinity) $together }}
{{- $affinity = mergeOverwrite $affinity (dict "podAffinity" (dict $required $terms)) }}
{{- end -}}
serviceAccountName: {{ include "tf-distributed.serviceAccountName" $root | quote }}
automountServiceAccountToken: {{ $values.serviceAccount.automount }}
enableServiceLinks: false
securityContext: {{ $values.podSecurityContext | default dict | toJson }}
imagePullSecrets: {{ $values.imagePullSecrets | default list | toJson }}
affinity: {{ toJson $affinity }}
tolerations: {{ $own.tolerations | default $values.tolerations | default list | toJson }}
nodeSelector:
  {{- include "tf-distributed.values.textMap" (list "nodeSelector" ($own.nodeSelector | default $values.nodeSelector)) | nindent 2 }}
{{- end }}

{{/* Variables that the user's `env` may replace. Usage: include "tf-distributed.pod.env" . | fromYaml */}}
{{- define "tf-distributed.pod.env" -}}
RUN_DIR: {{ include "tf-distributed.runDir" . }}
PYTHONUNBUFFERED: "1"
{{- /* The pod's user has no home in a stock image. */}}
HOME: /tmp
{{- end }}

{{/* The mounts of every container that runs TensorFlow. Usage: include "tf-distributed.pod.mounts" . */}}
{{- define "tf-distributed.pod.mounts" -}}
- {name: hooks, mountPath: /opt/chart/hooks}
- {name: shared, mountPath: /shared}
{{- range .Values.volumeMounts }}
- {{ toJson . }}
{{- end }}
{{- end }}

{{/* The volumes for those mounts. Usage: include "tf-distributed.pod.volumes" (list $ $generation) */}}
{{- define "tf-distributed.pod.volumes" -}}
{{- $root := first . }}
{{- $name := include "tf-distributed.fullname" $root }}
{{- include "tf-distributed.hooks.volume" (list $root (printf "%s-hooks-%s" $name (index . 1))) }}
- name: shared
  persistentVolumeClaim:
    claimName: {{ $root.Values.storage.existingClaim | default (printf "%s-shared" $name) | quote }}
{{- range $root.Values.volumes }}
- {{ toJson . }}
{{- end }}
{{- end }}
