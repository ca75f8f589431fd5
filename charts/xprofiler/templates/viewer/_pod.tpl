{{/*
Where the keeper finds the files (source), and where TensorBoard does (logdir), as JSON.
Usage: include "xprofiler.viewer.paths" . | fromJson
*/}}
{{- define "xprofiler.viewer.paths" -}}
{{- $logdir := include "xprofiler.logdir" . | fromJson }}
{{- $sources := dict "pvc" (clean (printf "/logs/%s" $logdir.path)) "s3" "/var/mirror/data" }}
{{- $paths := dict "source" (get $sources $logdir.scheme | default $logdir.url) "tree" "/var/tree" "logdir" "/var/tree" }}
{{- if eq $logdir.scheme "gs" }}
{{- $paths = dict "source" $logdir.url "logdir" $logdir.url }}
{{- else if and .Values.captureFromPage (eq $logdir.scheme "pvc") }}
{{- /* The workers write a capture at the viewer's logdir, and they have the claim at /shared. */}}
{{- $paths = merge (dict "tree" "/shared" "logdir" (clean (printf "/shared/%s" $logdir.path))) $paths }}
{{- else if .Values.captureFromPage }}
{{- fail (printf "captureFromPage: the workers could not write where the viewer reads %s. Use a gs:// or pvc:// logdir, or turn captureFromPage off." $logdir.url) }}
{{- end }}
{{- toJson $paths }}
{{- end }}

{{/*
The pod template of a viewer or of the warmer: TensorBoard on loopback, the keeper before it, and for S3 the mirror.
Usage: include "xprofiler.viewer.pod" (list $ "viewer")
*/}}
{{- define "xprofiler.viewer.pod" -}}
{{- $component := index . 1 }}
{{- with first . }}
{{- $logdir := include "xprofiler.logdir" . | fromJson }}
{{- $paths := include "xprofiler.viewer.paths" . | fromJson }}
{{- $access := include "xprofiler.logdir.access" . | fromJson }}
{{- $prefix := include "xprofiler.pathPrefix" . }}
{{- /* The warmer shows no scalars, so it has no reason to look for them. */}}
{{- $poll := ternary (int .Values.pollSeconds) 0 (eq $component "viewer") }}
{{- $image := include "xprofiler.values.image" (list . "image" .Values.image) }}

{{- $env := dict }}
{{- $mounts := list (dict "name" "tmp" "mountPath" "/tmp") }}
{{- $volumes := list (dict "name" "tmp" "emptyDir" dict) }}
{{- if eq $logdir.scheme "gs" }}
{{- $env = $access.env }}
{{- $mounts = concat $mounts $access.mounts }}
{{- else }}
{{- $mounts = append $mounts (dict "name" "tree" "mountPath" $paths.tree) }}
{{- $volumes = append $volumes (dict "name" "tree" "emptyDir" dict) }}
{{- end }}
{{- if eq $logdir.scheme "pvc" }}
{{- $mounts = append $mounts (dict "name" "logdir" "mountPath" "/logs" "readOnly" true) }}
{{- $volumes = append $volumes (dict "name" "logdir" "persistentVolumeClaim" (dict "claimName" $logdir.source "readOnly" true)) }}
{{- else if eq $logdir.scheme "s3" }}
{{- $mounts = append $mounts (dict "name" "mirror" "mountPath" "/var/mirror" "readOnly" true) }}
{{- $volumes = append $volumes (dict "name" "mirror" "emptyDir" dict) }}
{{- end }}
{{- $volumes = append $volumes (include "xprofiler.viewer.pluginVolume" . | fromYaml) }}
{{- $volumes = concat $volumes $access.volumes (include "xprofiler.hooks.volume" (list . (printf "%s-hooks" (include "xprofiler.fullname" .))) | fromYamlArray) }}
{{- include "xprofiler.viewer.refuseClash" (list "volumes" "name" .Values.volumes $volumes) }}
{{- include "xprofiler.viewer.refuseClash" (list "volumeMounts" "mountPath" .Values.volumeMounts $mounts) }}
{{- $mounts = concat $mounts (.Values.volumeMounts | default list) -}}

metadata:
  {{- $labels := merge (include "xprofiler.componentLabels" (list . $component) | fromYaml) (include "xprofiler.claim.labels" . | fromYaml) }}
  labels:
    {{- include "xprofiler.values.labels" (list "podLabels" (merge $labels (.Values.podLabels | default dict))) | nindent 4 }}
  {{- $annotations := dict "checksum/hooks" (include "xprofiler.sidecarChecksum" .) "kubectl.kubernetes.io/default-container" "viewer" }}
  {{- $_ := set $annotations "checksum/plugin" (.Files.Get "files/viewer/xprof_worker.py" | sha256sum) }}
  annotations:
    {{- include "xprofiler.values.textMap" (list "podAnnotations" (merge $annotations (.Values.podAnnotations | default dict))) | nindent 4 }}
spec:
  {{- include "xprofiler.podDefaults" . | nindent 2 }}
  serviceAccountName: {{ include "xprofiler.serviceAccountName" . | quote }}
  automountServiceAccountToken: {{ .Values.serviceAccount.automount }}
  {{- $affinity := include "xprofiler.claim.affinity" . | fromJson }}
  {{- if and (eq $component "warmer") (include "xprofiler.claim.name" .) }}
  {{- /* Without this, one viewer and its warmer could not share a ReadWriteOnce claim. */}}
  {{- $viewers := dict "matchLabels" (include "xprofiler.componentLabels" (list . "viewer") | fromYaml) }}
  {{- $beside := dict "weight" 100 "podAffinityTerm" (dict "topologyKey" "kubernetes.io/hostname" "labelSelector" $viewers) }}
  {{- $affinity = merge $affinity (dict "podAffinity" (dict "preferredDuringSchedulingIgnoredDuringExecution" (list $beside))) }}
  {{- end }}
  affinity: {{ toJson $affinity }}
  containers:
    - name: viewer
      {{- $image | nindent 6 }}
      command: [tensorboard]
      args:
        - {{ include "xprofiler.values.literal" (list "logdir" (printf "--logdir=%s" $paths.logdir)) | toJson }}
        - --host=127.0.0.1
        - --port=9001
        - --reload_interval={{ $poll }}
        {{- with $prefix }}
        - --path_prefix={{ . }}
        {{- end }}
      {{- /* One malloc arena nearly halves a conversion's peak memory. Huge pages win back the time that it costs. */}}
      {{- $malloc := dict "MALLOC_ARENA_MAX" "1" "GLIBC_TUNABLES" "glibc.malloc.hugetlb=1" }}
      {{- $defaults := merge (dict "HOME" "/tmp" "PYTHONPATH" "/opt/chart/plugin") $malloc $env }}
      env: {{ include "xprofiler.values.env" (list (list "defaults" $defaults) (list "env" .Values.env)) }}
      {{- /* The keeper passes these on. A conversion can stall the answer, hence the patience. */}}
      startupProbe:
        httpGet: {path: {{ $prefix }}/healthz, port: 8080}
        periodSeconds: 1
        timeoutSeconds: 5
        failureThreshold: 1800
      readinessProbe:
        httpGet: {path: {{ $prefix }}/healthz, port: 8080}
        timeoutSeconds: 30
        failureThreshold: 6
      livenessProbe:
        httpGet: {path: {{ $prefix }}/healthz, port: 8080}
        periodSeconds: 30
        timeoutSeconds: 60
        failureThreshold: 10
      lifecycle:
        preStop: {sleep: {seconds: 5}}
      resources: {{ .Values.resources | default dict | toJson }}
      securityContext: {{ .Values.securityContext | default dict | toJson }}
      terminationMessagePolicy: FallbackToLogsOnError
      volumeMounts: {{ append $mounts (dict "name" "plugin" "mountPath" "/opt/chart/plugin") | toJson }}
    - name: keeper
      {{- $limit := dict "valueFrom" (dict "resourceFieldRef" (dict "containerName" "viewer" "resource" "limits.memory")) }}
      {{- include "xprofiler.hookContainerWith" (list . (merge (dict "MEMORY_LIMIT" $limit) $env) .Values.env) | nindent 6 }}
      args:
        - viewer.keeper
        - {{ include "xprofiler.values.literal" (list "logdir" (printf "--logdir=%s" $paths.source)) | toJson }}
        {{- if $paths.tree }}
        - {{ include "xprofiler.values.literal" (list "logdir" (printf "--tree=%s" $paths.logdir)) | toJson }}
        {{- end }}
        {{- if eq $logdir.scheme "s3" }}
        - --mirror-status=/var/mirror/status
        {{- end }}
        - --poll-seconds={{ $poll }}
        - --memory-limit=$(MEMORY_LIMIT)
        - --edition={{ list $image $logdir.url | toJson | sha256sum | trunc 16 }}
        - --path-prefix={{ $prefix }}
        {{- if .Values.captureFromPage }}
        - --capture
        {{- end }}
      ports:
        - {name: http, containerPort: 8080}
      {{- /* Long enough for the Services to drop the pod. It stops before the viewer, and hands back what is unfinished. */}}
      lifecycle:
        preStop: {sleep: {seconds: 4}}
      volumeMounts: {{ append $mounts (dict "name" "hooks" "mountPath" "/opt/chart/hooks") | toJson }}
    {{- if eq $logdir.scheme "s3" }}
    - {{ include "xprofiler.logdir.mirror" (list . "sync") | indent 6 | trim }}
    {{- end }}
  volumes: {{ concat $volumes (.Values.volumes | default list) | toJson }}
{{- end }}
{{- end }}

{{/* files/viewer/xprof_worker.py as an installed package, which is how TensorBoard finds plugins. Usage: include "xprofiler.viewer.pluginVolume" . */}}
{{- define "xprofiler.viewer.pluginVolume" -}}
name: plugin
configMap:
  name: {{ include "xprofiler.fullname" . }}-viewer
  items:
    - {key: xprof_worker.py, path: xprof_worker.py}
    - {key: METADATA, path: xprof_worker-1.dist-info/METADATA}
    - {key: entry_points.txt, path: xprof_worker-1.dist-info/entry_points.txt}
{{- end }}

{{/* Usage: include "xprofiler.viewer.refuseClash" (list $key $field $theirs $ours) */}}
{{- define "xprofiler.viewer.refuseClash" -}}
{{- $field := index . 1 }}
{{- range $theirs := index . 2 }}
{{- range $ours := index $ 3 }}
{{- if eq (get $ours $field) (get $theirs $field | toString | clean) }}
{{- fail (printf "%s: the chart itself uses the %s %q. Choose another." (first $) $field (get $ours $field)) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
