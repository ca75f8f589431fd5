{{- /*
The viewers, and the warmer: one more of the same pod for pre-warming, so that nobody waits behind it and the HPA does
not see its CPU. Each has TensorBoard on loopback, the keeper before it, and for S3 the mirror.
*/}}
{{- $name := include "xprofiler.fullname" . }}
{{- $prefix := include "xprofiler.pathPrefix" . }}
{{- $image := include "xprofiler.image" (dict "root" $ "image" .Values.image) }}
{{- $scheme := include "xprofiler.logdir.scheme" . }}
{{- $logdir := include "xprofiler.logdir" . }}
{{- $bucketEnv := include "xprofiler.logdir.env" . | fromYaml }}
{{- $googleEnv := eq $scheme "gs" | ternary $bucketEnv dict }}

{{- /* Where the pod finds the logdir, and where the keeper builds the tree. TensorBoard reads gs:// with no tree. */}}
{{- $logdirInPod := $logdir }}
{{- $tree := eq $scheme "gs" | ternary "" (include "xprofiler.viewer.treeMount" .) }}
{{- if eq $scheme "s3" }}
  {{- $logdirInPod = "/var/mirror/data" }}
{{- else if eq $scheme "pvc" }}
  {{- $folder := trimPrefix (print "pvc://" (include "xprofiler.logdir.claim" .)) $logdir }}
  {{- $logdirInPod = print "/logs" $folder }}
  {{- $tree = print $tree (ternary $folder "" .Values.captureFromPage) }}
{{- end }}

{{- $code := include "xprofiler.hooks.checksum" (dict "root" $ "pod" "viewer") }}
{{- $plugin := (include (print .Template.BasePath "/viewer/configmap.yaml") . | fromYaml).data }}
{{- $files := list $plugin (.Subcharts.bundle.Files.Get "files/viewer/requirements.txt") | toJson | sha256sum }}
{{- $mirrorMiB := dig "mirrorMiB" 4096 .Values.s3 | int }}

{{- range $component := and .Values.gateway.enabled .Values.prewarm.enabled | ternary (list "viewer" "warmer") (list "viewer") }}
{{- $isWarmer := eq $component "warmer" }}
{{- /* The warmer shows no scalars, so it has no reason to look for them. */}}
{{- $pollSeconds := ternary 0 (int $.Values.pollSeconds) $isWarmer }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ ternary (print $name "-warmer") $name $isWarmer | quote }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "xprofiler.labels" $ | nindent 4 }}
    app.kubernetes.io/component: {{ $component }}
spec:
  {{- if $isWarmer }}
  replicas: {{ include "xprofiler.parked" $ | empty | ternary 1 0 }}
  {{- else }}
  {{- if not $.Values.autoscaling.enabled }}
  replicas: {{ int $.Values.replicaCount }}
  {{- end }}
  strategy:
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 25%
  {{- end }}
  selector:
    matchLabels:
      {{- include "xprofiler.selectorLabels" $ | nindent 6 }}
      app.kubernetes.io/component: {{ $component }}
  template:
    metadata:
      {{- $labels := set (include "xprofiler.selectorLabels" $ | fromYaml) "app.kubernetes.io/component" $component }}
      {{- if $.Values.followClaim }}
        {{- $_ := set $labels (include "xprofiler.claim.label" $) "in-use" }}
      {{- end }}
      labels:
        {{- merge $labels ($.Values.podLabels | default dict) | include "xprofiler.textMap" | nindent 8 }}
      {{- $annotations := dict
        "checksum/hooks" $code
        "checksum/plugin" $files
        "kubectl.kubernetes.io/default-container" "viewer" }}
      annotations:
        {{- merge $annotations ($.Values.podAnnotations | default dict) | include "xprofiler.textMap" | nindent 8 }}
    spec:
      {{- include "xprofiler.podSettings" $ | nindent 6 }}
      serviceAccountName: {{ include "xprofiler.serviceAccountName" $ | quote }}
      automountServiceAccountToken: {{ $.Values.serviceAccount.automount }}
      {{- with include "xprofiler.viewer.affinity" (dict "root" $ "component" $component) }}
      affinity:
        {{- . | nindent 8 }}
      {{- end }}
      containers:
        - name: viewer
          image: {{ $image | quote }}
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          command:
            - sh
            - -c
            - |
              {{- $.Files.Get "files/tensorboard.sh" | trim | include "xprofiler.unexpanded" | nindent 14 }}
            - tensorboard.sh
          args:
            - {{ print "--logdir=" ($tree | default $logdir) | include "xprofiler.literal" }}
            - --host=127.0.0.1
            - --port=9001
            - --reload_interval={{ $pollSeconds }}
            {{- with $prefix }}
            - --path_prefix={{ . }}
            {{- end }}
            {{- range $.Values.extraArgs }}
            - {{ include "xprofiler.literal" . }}
            {{- end }}
          {{- /* One malloc arena nearly halves a conversion's peak memory. Huge pages win back the time that it costs. */}}
          {{- $defaults := dict "HOME" "/tmp" "PYTHONPATH" "/opt/chart/plugin" "MALLOC_ARENA_MAX" "1" "GLIBC_TUNABLES" "glibc.malloc.hugetlb=1" }}
          {{- /* XProf's clients of Cloud Storage would otherwise answer from listings and sizes that they remember. */}}
          {{- $uncached := eq $scheme "gs" | ternary (dict "FSSPEC_GCS" `{"use_listings_cache": false}` "GCS_STAT_CACHE_MAX_AGE" "0") dict }}
          {{- with include "xprofiler.env" (list $defaults $uncached $googleEnv $.Values.env) }}
          env:
            {{- . | nindent 12 }}
          {{- end }}
          {{- /* The keeper passes these on. A conversion can stall the answer, hence the long timeouts. */}}
          startupProbe:
            httpGet:
              path: {{ $prefix }}/healthz
              port: 8080
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 1800
          readinessProbe:
            httpGet:
              path: {{ $prefix }}/healthz
              port: 8080
            timeoutSeconds: 30
            failureThreshold: 6
          livenessProbe:
            httpGet:
              path: {{ $prefix }}/healthz
              port: 8080
            periodSeconds: 30
            timeoutSeconds: 60
            failureThreshold: 10
          lifecycle:
            preStop:
              sleep:
                seconds: 5
          {{- include "xprofiler.container" (dict "root" $ "resources" $.Values.resources "cpu" 2 "disk" "4Gi") | nindent 10 }}
          volumeMounts:
            {{- include "xprofiler.viewer.mounts" $ | nindent 12 }}
            {{- with $.Values.volumeMounts }}
            {{- include "xprofiler.yaml" . | nindent 12 }}
            {{- end }}
            - name: plugin
              mountPath: /opt/chart/plugin
            {{- include "xprofiler.hooks.mounts" . | nindent 12 }}
            - name: locked-packages
              mountPath: /opt/chart/packages
        - name: keeper
          image: {{ include "xprofiler.image" (dict "root" $ "image" $.Values.hooks.image) | quote }}
          imagePullPolicy: {{ $.Values.hooks.image.pullPolicy }}
          command: [python3, -u, /opt/chart/hooks]
          args:
            - viewer.sidecar
            - {{ print "--logdir=" $logdirInPod | include "xprofiler.literal" }}
            {{- with $tree }}
            - {{ print "--tree=" . | include "xprofiler.literal" }}
            {{- end }}
            {{- if eq $scheme "s3" }}
            - --mirror-status=/var/mirror/status
            {{- end }}
            - --poll-seconds={{ $pollSeconds }}
            - --memory-limit=$(MEMORY_LIMIT)
            - --disk-limit=$(DISK_LIMIT)
            - --edition={{ list $image $logdir $code $files | toJson | sha256sum | trunc 16 }}
            - --path-prefix={{ $prefix }}
            {{- if $.Values.captureFromPage }}
            - --capture
            {{- end }}
          {{- $limits := dict }}
          {{- range $variable, $resource := dict "MEMORY_LIMIT" "limits.memory" "DISK_LIMIT" "limits.ephemeral-storage" }}
            {{- $_ := set $limits $variable (dict "valueFrom" (dict "resourceFieldRef" (dict "containerName" "viewer" "resource" $resource "divisor" "1"))) }}
          {{- end }}
          {{- with include "xprofiler.env" (list $limits $googleEnv $.Values.env $.Values.hooks.env) }}
          env:
            {{- . | nindent 12 }}
          {{- end }}
          ports:
            - name: http
              containerPort: 8080
          {{- /* Long enough for the Services to drop the pod. It stops before the viewer, and hands back what is unfinished. */}}
          lifecycle:
            preStop:
              sleep:
                seconds: 4
          {{- include "xprofiler.container" (dict "root" $ "resources" $.Values.hooks.resources "disk" "256Mi") | nindent 10 }}
          volumeMounts:
            {{- include "xprofiler.viewer.mounts" $ | nindent 12 }}
            {{- with $.Values.volumeMounts }}
            {{- include "xprofiler.yaml" . | nindent 12 }}
            {{- end }}
            {{- include "xprofiler.hooks.mounts" . | nindent 12 }}
            - name: plugin
              mountPath: /opt/chart/plugin
        {{- if eq $scheme "s3" }}
        - name: mirror
          image: {{ include "xprofiler.image" (dict "root" $ "image" $.Values.s3.image) | quote }}
          imagePullPolicy: {{ $.Values.s3.image.pullPolicy }}
          command:
            - sh
            - -c
            - |
              {{- $.Files.Get "files/mirror.sh" | trim | include "xprofiler.unexpanded" | nindent 14 }}
            - mirror.sh
          args:
            - sync
            - {{ replace "s3://" ":s3:" $logdir | include "xprofiler.literal" }}
            - /var/mirror
            - {{ int $.Values.pollSeconds | quote }}
            - {{ quote $mirrorMiB }}
          env:
            {{- include "xprofiler.env" (list $bucketEnv $.Values.env) | nindent 12 }}
          {{- /* The rest is for its listings and its log, and for files that grow between a listing and the copy. */}}
          {{- $disk := dict "ephemeral-storage" (printf "%dMi" (add $mirrorMiB 256)) }}
          {{- $resources := merge (dict "requests" $disk "limits" (deepCopy $disk)) ($.Values.hooks.resources | default dict | deepCopy) }}
          {{- include "xprofiler.container" (dict "root" $ "resources" $resources) | nindent 10 }}
          volumeMounts:
            - name: mirror
              mountPath: /var/mirror
            {{- if $.Values.credentials.secretName }}
            - name: credentials
              mountPath: /var/run/secrets/storage
              readOnly: true
            {{- end }}
            {{- with $.Values.volumeMounts }}
            {{- include "xprofiler.yaml" . | nindent 12 }}
            {{- end }}
        {{- end }}
      volumes:
        - name: tmp
          emptyDir: {}
        {{- if $tree }}
        - name: tree
          emptyDir: {}
        {{- end }}
        {{- if eq $scheme "pvc" }}
        - name: logdir
          persistentVolumeClaim:
            claimName: {{ include "xprofiler.logdir.claim" $ | quote }}
            readOnly: true
        {{- else if eq $scheme "s3" }}
        - name: mirror
          emptyDir: {}
        {{- end }}
        - name: plugin
          configMap:
            name: {{ $name }}-viewer
            items:
              {{- range omit $plugin "METADATA" "entry_points.txt" | keys | sortAlpha }}
              - key: {{ . }}
                path: {{ . }}
              {{- end }}
              - key: METADATA
                path: xprof_worker-1.dist-info/METADATA
              - key: entry_points.txt
                path: xprof_worker-1.dist-info/entry_points.txt
        - name: locked-packages
          configMap:
            name: {{ $name }}-packages
        {{- if and $.Values.credentials.secretName (has $scheme (list "gs" "s3")) }}
        - name: credentials
          secret:
            secretName: {{ $.Values.credentials.secretName | quote }}
            optional: true # the preflight and the page say that it is missing
        {{- end }}
        {{- include "xprofiler.hooks.volumes" (dict "configMap" (print $name "-hooks") "pod" "viewer") | nindent 8 }}
        {{- with $.Values.volumes }}
        {{- include "xprofiler.yaml" . | nindent 8 }}
        {{- end }}
{{- end }}
