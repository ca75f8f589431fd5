{{- /* The files at /opt/chart/run. Named by generation, so that an upgrade changes no plan under a task that is still saving. */}}
{{- $name := include "tf-distributed.fullname" . }}
{{- $generation := include "tf-distributed.generation" . }}
{{- $framework := include "tf-distributed.framework" . | fromYaml }}
{{- $setup := .Values.setup }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-run-{{ $generation }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "tf-distributed.labels" . | nindent 4 }}
  {{- with include "tf-distributed.tpu.beforeTheCheck" . }}
  annotations:
    {{ . }}
  {{- end }}
data:
  {{- if .Values.script }}
  script.py: {{ .Values.script | trimPrefix "\ufeff" | replace "\r\n" "\n" | include "tf-distributed.block" }}
  {{- else if not (or .Values.command .Values.code) }}
  {{- range $framework.examples }}
  {{ . }}: {{ $.Files.Get (print "files/examples/" .) | include "tf-distributed.block" }}
  {{- end }}
  {{- end }}
  {{- with include "tf-distributed.code" . }}
  code.b64: {{ quote . }}
  {{- end }}

  {{- /* hooks/plan.py reads this. */}}
  {{- $hostnames := dict }}
  {{- range $role, $_ := omit (include "tf-distributed.roles" . | fromYaml) "evaluator" }}
    {{- $_ := set $hostnames $role (include "tf-distributed.hostname" (dict "root" $ "role" $role "generation" $generation)) }}
  {{- end }}
  {{- $plan := dict
    "generation" $generation
    "framework" $framework.name
    "mode" .Values.mode
    "hostnames" $hostnames
    "port" (include "tf-distributed.port" . | int)
    "control_port" (int .Values.controlPort)
    "leader" (print (include "tf-distributed.leader" .) "-0")
    "leader_host" (print $name "-leader")
    "run_dir" (include "tf-distributed.runDir" .) }}
  {{- if .Values.scheduling.queue }}
    {{- $_ := set $plan "queued" true }}
  {{- end }}
  {{- with include "tf-distributed.tpu" . | fromYaml }}
    {{- $_ := set $plan "tpu" . }}
  {{- end }}
  plan.json: {{ toPrettyJson $plan | include "tf-distributed.block" }}

  {{- /* hooks/setup/stage.py and hooks/training/packages.py read this. */}}
  {{- if or $setup.downloads $setup.repositories $setup.packages }}
  {{- $downloads := list }}
  {{- range $setup.downloads }}
    {{- $path := include "tf-distributed.setup.path" (dict "path" .path "in" "/data") }}
    {{- $downloads = append $downloads (merge (dict "url" (include "tf-distributed.setup.url" .url) "path" $path) .) }}
  {{- end }}
  {{- $repositories := list }}
  {{- range $i, $repository := $setup.repositories }}
    {{- $path := include "tf-distributed.setup.checkout" . }}
    {{- $pythonPath := list }}
    {{- range .pythonPath }}
      {{- $pythonPath = append $pythonPath (include "tf-distributed.setup.path" (dict "path" . "in" $path)) }}
    {{- end }}
    {{- $repositories = append $repositories (dict
      "url" (include "tf-distributed.setup.url" .url)
      "ref" (.ref | default "HEAD" | trim)
      "path" $path
      "secret" (empty .secretName | ternary "" (printf "/opt/chart/git/%d" $i))
      "force_update" (not (empty .forceUpdate))
      "python_path" $pythonPath) }}
  {{- end }}
  {{- $steps := dict
    "downloads" $downloads
    "repositories" $repositories
    "packages" ($setup.packages | default list)
    "scratch" "/data"
    "scratch_size" ($setup.scratch.size | default "")
    "shared" (ternary "/shared" "" .Values.storage.enabled)
    "max_unpacked_size" $setup.maxUnpackedSize }}
  setup.json: {{ toPrettyJson $steps | include "tf-distributed.block" }}
  {{- end }}
