{{/*
A pod's labels and annotations, of which the chart's own win over the user's. Only a task has a generation.
`labels` and `annotations` are optional, and so are `defaults`, which are annotations that the user's win over.
Usage: include "tf-distributed.podMetadata" (dict "root" $ "component" "worker" "generation" $generation)
*/}}
{{- define "tf-distributed.podMetadata" -}}
{{- $values := .root.Values }}
{{- $labels := set (include "tf-distributed.selectorLabels" .root | fromYaml) "app.kubernetes.io/component" .component }}
{{- $labels = merge dict (.labels | default dict) $labels }}
{{- $annotations := .annotations | default dict }}
{{- if not $values.istioSidecar }}
  {{- $_ := set $labels "sidecar.istio.io/inject" "false" }}
{{- end }}
{{- with .generation }}
  {{- $group := print (include "tf-distributed.fullname" $.root) "-" . }}
  {{- $_ := set $labels "tf-distributed/generation" . }}
  {{- $_ = set $annotations "kubectl.kubernetes.io/default-container" "tensorflow" }}
  {{- if eq $.component "evaluator" }}
    {{- /* In the group, it could count for a task that the others need. Volcano makes it a group of its own. */}}
    {{- if and (eq $values.scheduling.gang "volcano") $values.scheduling.queue }}
      {{- $_ = set $annotations "scheduling.volcano.sh/queue-name" $values.scheduling.queue }}
    {{- end }}
  {{- else if eq $values.scheduling.gang "coscheduling" }}
    {{- $_ = set $labels "scheduling.x-k8s.io/pod-group" $group }}
  {{- else if eq $values.scheduling.gang "volcano" }}
    {{- $_ = set $annotations "scheduling.k8s.io/group-name" $group }}
  {{- end }}
{{- end -}}
labels: {{- merge $labels ($values.podLabels | default dict) | include "tf-distributed.textMap" | nindent 2 }}
{{- $annotations = merge $annotations ($values.podAnnotations | default dict) }}
{{- range $key, $value := .defaults }}{{ if not (hasKey $annotations $key) }}{{ $_ := set $annotations $key $value }}{{ end }}{{ end }}
{{- with $annotations | include "tf-distributed.textMap" }}
annotations: {{- . | nindent 2 }}
{{- end }}
{{- end }}

{{/* The `own` of a pod that looks after the run. It stays off spot nodes if the leader's does. Usage: include "tf-distributed.helperPlacement" . */}}
{{- define "tf-distributed.helperPlacement" -}}
{{- $leader := include "tf-distributed.isElastic" . | empty | ternary dict (.Values.leader | default dict) }}
{{- merge (deepCopy $leader) (pick .Values.worker "tolerations") | include "tf-distributed.yaml" }}
{{- end }}

{{/* A podAffinity that prefers a component's nodes. Usage: include "tf-distributed.beside" (dict "root" $ "component" "leader") */}}
{{- define "tf-distributed.beside" -}}
preferredDuringSchedulingIgnoredDuringExecution:
  - weight: 100
    podAffinityTerm:
      topologyKey: kubernetes.io/hostname
      labelSelector:
        matchLabels:
          {{- include "tf-distributed.selectorLabels" .root | nindent 10 }}
          app.kubernetes.io/component: {{ .component }}
{{- end }}

{{/*
A pod's identity and placement. `own` holds a role's values. A pod with an `account` of its own works on the API, and
mounts no shared storage; `noStorage` says so of another.
Usage: include "tf-distributed.podSettings" (dict "root" $ "own" .Values.worker)
*/}}
{{- define "tf-distributed.podSettings" -}}
{{- $values := .root.Values }}
{{- $affinity := .own.affinity | default $values.affinity | default dict | deepCopy }}
{{- $tolerations := .own.tolerations | default $values.tolerations | default list }}
{{- if or .isOfAnUpgrade (include "tf-distributed.isElastic" .root) }}
  {{- /* Kubernetes would wait five minutes more before it gave up a node that it has not heard from for most of one. */}}
  {{- $tolerations = append $tolerations (dict "key" "node.kubernetes.io/unreachable" "operator" "Exists" "effect" "NoExecute" "tolerationSeconds" 10) }}
{{- end }}
{{- if .account }}{{ $affinity = pick $affinity "nodeAffinity" }}{{ end }}
{{- if .isOfAnUpgrade }}
  {{- /* For most of a minute, the scheduler would take a node that has just died. The leader's is the likeliest to live. */}}
  {{- $_ := set $affinity "podAffinity" (include "tf-distributed.beside" (dict "root" .root "component" "leader") | fromYaml) }}
{{- end }}
{{- if and (include "tf-distributed.storage.onOneNode" .root) (not .account) (not .noStorage) }}
  {{- /* Only to pods that mount the claim: another may be on a node that suits no task. The first pod matches its own term, and so may go anywhere. */}}
  {{- $mounting := dict "key" "app.kubernetes.io/component" "operator" "In" "values" (list "capture" "chief" "evaluator" "ps" "worker") }}
  {{- if and (include "tf-distributed.isElastic" .root) (not .own.isLeader) }}{{ $_ := set $mounting "values" (append $mounting.values "leader") }}{{ end }}
  {{- $selector := dict "matchLabels" (include "tf-distributed.selectorLabels" .root | fromYaml) "matchExpressions" (list $mounting) }}
  {{- $together := dict "topologyKey" "kubernetes.io/hostname" "labelSelector" $selector }}
  {{- $required := "requiredDuringSchedulingIgnoredDuringExecution" }}
  {{- $terms := append (dig "podAffinity" $required list $affinity) $together }}
  {{- $affinity = mergeOverwrite $affinity (dict "podAffinity" (dict $required $terms)) }}
{{- end -}}
serviceAccountName: {{ .account | default (include "tf-distributed.serviceAccountName" .root) | quote }}
automountServiceAccountToken: {{ or (not (empty .account)) $values.serviceAccount.automount }}
enableServiceLinks: false
{{- range $field, $value := dict "securityContext" $values.podSecurityContext "imagePullSecrets" $values.imagePullSecrets "affinity" $affinity "tolerations" $tolerations }}
{{- with $value }}
{{ $field }}: {{- include "tf-distributed.yaml" . | nindent 2 }}
{{- end }}
{{- end }}
{{- with .own.nodeSelector | default $values.nodeSelector | include "tf-distributed.textMap" }}
nodeSelector: {{- . | nindent 2 }}
{{- end }}
{{- end }}

{{/*
The items of a container's env: the chart's defaults, then `defaults`, the value `env` and `own`. The names in `fixed`
are left out, for the manifest to write itself.
Usage: include "tf-distributed.variables" (dict "root" $ "defaults" $tpuEnv "own" .Values.worker.env "fixed" (list "POD_IP"))
*/}}
{{- define "tf-distributed.variables" -}}
{{- $fixed := dict }}
{{- range .fixed }}{{ $_ := set $fixed . nil }}{{ end }}
{{- $framework := include "tf-distributed.framework" .root | fromYaml }}
{{- $mode := include "tf-distributed.mode" .root | fromYaml }}
{{- $standard := include "tf-distributed.defaultEnv" .root | fromYaml }}
{{- $layers := list $standard $framework.env $mode.env .defaults .root.Values.env .own $fixed }}
{{- $items := include "tf-distributed.env" $layers | include "tf-distributed.expanding" | print "\n" | splitList "\n- name: " | rest }}
{{- /* Kubernetes expands only the variables that come earlier. In a variable's own value, its name is the default. */}}
{{- $first := list }}
{{- range $name := list "METRICS_FILE" "RUN_DIR" }}
  {{- range $items }}
    {{- if hasPrefix (print $name "\n") . }}
      {{- $items = without $items . }}
      {{- $first = prepend $first (regexReplaceAll (printf `([^$](\$\$)*)\$\(%s\)` $name) . (print "${1}" (get $standard $name))) }}
    {{- end }}
  {{- end }}
{{- end -}}
- name: {{ concat $first $items | join "\n- name: " }}
{{- end }}

{{/* Lets Kubernetes expand these two names again, in what "tf-distributed.literal" gave. Usage: include "tf-distributed.expanding" $literal */}}
{{- define "tf-distributed.expanding" -}}
{{- $pattern := `\$+\((RUN_DIR|METRICS_FILE)\)` }}
{{- $references := append (regexFindAll $pattern . -1) "" }}
{{- range $i, $text := regexSplit $pattern . -1 }}{{ $text }}{{ index $references $i | replace "$$" "$" }}{{ end }}
{{- end }}

{{- define "tf-distributed.defaultEnv" -}}
{{- /* The pod's user has no home and no name in a stock image. USERNAME is the last that getpass.getuser() reads. */ -}}
HOME: /tmp
USERNAME: tf-distributed
PYTHONUNBUFFERED: "1"
RUN_DIR: {{ include "tf-distributed.runDir" . }}
METRICS_FILE: {{ include "tf-distributed.runDir" . }}/metrics.json
AWS_ENDPOINT_URL: {{ .Values.setup.s3.endpoint | default nil | toJson }}
AWS_REGION: {{ .Values.setup.s3.region | default nil | toJson }}
{{- $secret := .Values.setup.credentials.secretName }}
{{- if and $secret (eq .Values.setup.credentials.type "google") }}
GOOGLE_APPLICATION_CREDENTIALS: /opt/chart/credentials/key.json
{{- else if $secret }}
AWS_ACCESS_KEY_ID: {valueFrom: {secretKeyRef: {name: {{ quote $secret }}, key: AWS_ACCESS_KEY_ID}}}
AWS_SECRET_ACCESS_KEY: {valueFrom: {secretKeyRef: {name: {{ quote $secret }}, key: AWS_SECRET_ACCESS_KEY}}}
{{- end }}
{{- end }}

{{/* What every container has under /opt/chart. For `copiesItsFiles`, see hooks/pod/program_files.py. Usage: include "tf-distributed.chartMounts" . */}}
{{- define "tf-distributed.chartMounts" -}}
- name: hooks
  mountPath: /opt/chart/hooks
{{- if .copiesItsFiles }}
- name: run
  mountPath: /opt/chart/latest
- name: state
  mountPath: /opt/chart/run
  subPath: run
{{- else }}
- name: run
  mountPath: /opt/chart/run
{{- end }}
- name: state
  mountPath: /opt/chart/state
{{- if .Values.code }}
{{- /* A launcher puts a link to the run's working folder in the place of /opt/chart/code. */}}
- name: code
  mountPath: {{ empty (include "tf-distributed.isRun" .) | ternary "/opt/chart/code" "/opt/chart" }}
{{- end }}
{{- if .Values.setup.credentials.secretName }}
- name: credentials
  mountPath: /opt/chart/credentials
  readOnly: true
{{- end }}
{{- end }}

{{/* The volumes for those. Usage: include "tf-distributed.chartVolumes" (dict "root" $ "generation" $generation) */}}
{{- define "tf-distributed.chartVolumes" -}}
- name: hooks
  projected:
    sources:
      {{- include "tf-distributed.hooks.sources" . | nindent 6 }}
      - configMap:
          name: {{ include "tf-distributed.fullname" .root }}-rules-{{ .generation }}
- name: run
  configMap:
    name: {{ include "tf-distributed.fullname" .root }}-run-{{ .generation }}
- name: state
  emptyDir: {}
{{- if .root.Values.code }}
- name: code
  emptyDir: {}
{{- end }}
{{- with .root.Values.setup.credentials.secretName }}
- name: credentials
  secret:
    secretName: {{ quote . }}
{{- end }}
{{- end }}
