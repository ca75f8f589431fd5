{{/*
The labels and annotations of a pod. The chart's own win over the user's.
Usage: include "tf-distributed.pod.metadata" (list $ "worker" $moreLabels $moreAnnotations)
*/}}
{{- define "tf-distributed.pod.metadata" -}}
{{- $values := (first .).Values }}
{{- $labels := merge (include "tf-distributed.selectorLabels" (first .) | fromYaml) (dict "app.kubernetes.io/component" (index . 1)) (index . 2) }}
{{- if not $values.istioSidecar }}
{{- $_ := set $labels "sidecar.istio.io/inject" "false" }}
{{- end -}}
labels:
  {{- include "tf-distributed.values.labels" (list "podLabels" (merge $labels ($values.podLabels | default dict))) | nindent 2 }}
annotations:
  {{- include "tf-distributed.values.textMap" (list "podAnnotations" (merge dict (index . 3) ($values.podAnnotations | default dict))) | nindent 2 }}
{{- end }}

{{/*
What the spec of every pod starts with: identity and placement. The second item is a role's values, or an empty dict.
Usage: include "tf-distributed.pod.defaults" (list $ .Values.worker)
*/}}
{{- define "tf-distributed.pod.defaults" -}}
{{- $root := index . 0 }}
{{- $own := index . 1 }}
{{- $values := $root.Values }}
{{- $affinity := $own.affinity | default $values.affinity | default dict | deepCopy }}
{{- if include "tf-distributed.storage.onOneNode" $root }}
{{- /* The first pod matches its own term, and so may go anywhere. */}}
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
  {{- include "tf-distributed.values.labels" (list "nodeSelector" ($own.nodeSelector | default $values.nodeSelector)) | nindent 2 }}
{{- end }}

{{/*
A container's env and envFrom: the chart's defaults, then `env`, then the given pairs of a key and its variables.
Usage: include "tf-distributed.pod.env" (list $ (list "worker.env" .Values.worker.env))
*/}}
{{- define "tf-distributed.pod.env" -}}
{{- $root := first . }}
{{- $runDir := include "tf-distributed.runDir" $root }}
{{- /* The pod's user has no home and no name in a stock image. USERNAME is the last that getpass.getuser() reads. */}}
{{- $defaults := dict "HOME" "/tmp" "USERNAME" "tf-distributed" "PYTHONUNBUFFERED" "1" "RUN_DIR" $runDir "METRICS_FILE" (printf "%s/metrics.json" $runDir) }}
{{- if eq $root.Values.mode "parameterServer" }}
{{- /* Lets the chief notice a lost worker and go on without it. */}}
{{- $_ := set $defaults "GRPC_FAIL_FAST" "use_caller" }}
{{- end }}
{{- $layers := list (list "defaults" $defaults) (list "setup" (include "tf-distributed.setup.env" $root | fromYaml)) (list "env" $root.Values.env) -}}
env: {{ include "tf-distributed.values.env" (concat $layers (rest .)) }}
envFrom: {{ $root.Values.envFrom | default list | toJson }}
{{- end }}

{{/*
A container on the TensorFlow image, but for its name, command, variables and mounts.
Usage: include "tf-distributed.pod.trainerContainer" (list $ .Values.worker)
*/}}
{{- define "tf-distributed.pod.trainerContainer" -}}
{{- $values := (first .).Values }}
{{- include "tf-distributed.values.image" (list (first .) "image" $values.image) }}
resources: {{ (index . 1).resources | default $values.resources | default dict | toJson }}
securityContext: {{ $values.securityContext | default dict | toJson }}
terminationMessagePolicy: FallbackToLogsOnError
{{- end }}

{{/* A container on the hooks' image, but for its name, args and mounts. Usage: include "tf-distributed.pod.hookContainer" (list $ $fixedEnv) */}}
{{- define "tf-distributed.pod.hookContainer" -}}
{{- with first . }}
{{- include "tf-distributed.values.image" (list . "hooks.image" .Values.hooks.image) }}
command: [python3, /opt/chart/hooks]
{{ include "tf-distributed.pod.env" (list . (list "hooks.env" .Values.hooks.env) (list "fixed" (index $ 1))) }}
resources: {{ .Values.hooks.resources | default dict | toJson }}
securityContext: {{ .Values.securityContext | default dict | toJson }}
terminationMessagePolicy: FallbackToLogsOnError
{{- end }}
{{- end }}

{{/* The chart's code and the user's credentials. Usage: include "tf-distributed.pod.codeMounts" . */}}
{{- define "tf-distributed.pod.codeMounts" -}}
- {name: hooks, mountPath: /opt/chart/hooks}
- {name: run, mountPath: /opt/chart/run}
- {name: state, mountPath: /opt/chart/state}
{{- if .Values.setup.credentials.secretName }}
- {name: credentials, mountPath: /opt/chart/credentials, readOnly: true}
{{- end }}
{{- end }}

{{/* The volumes for those. Usage: include "tf-distributed.pod.codeVolumes" (list $ $generation) */}}
{{- define "tf-distributed.pod.codeVolumes" -}}
{{- $root := first . }}
{{- $name := include "tf-distributed.fullname" $root }}
{{- include "tf-distributed.hooks.volume" (list $root (printf "%s-hooks-%s" $name (index . 1))) }}
- name: run
  configMap:
    name: {{ $name }}-run-{{ index . 1 }}
- {name: state, emptyDir: {}}
{{- with $root.Values.setup.credentials.secretName }}
- name: credentials
  secret:
    secretName: {{ quote . }}
{{- end }}
{{- end }}

{{/* Those, shared storage and the user's mounts. Usage: include "tf-distributed.pod.mounts" . */}}
{{- define "tf-distributed.pod.mounts" -}}
{{- include "tf-distributed.pod.codeMounts" . }}
- {name: shared, mountPath: /shared}
{{- range .Values.volumeMounts }}
- {{ toJson . }}
{{- end }}
{{- end }}

{{/* The volumes for those. Usage: include "tf-distributed.pod.volumes" (list $ $generation) */}}
{{- define "tf-distributed.pod.volumes" -}}
{{- include "tf-distributed.pod.codeVolumes" . }}
{{ include "tf-distributed.storage.volume" (first .) }}
{{- range (first .).Values.volumes }}
- {{ toJson . }}
{{- end }}
{{- end }}
