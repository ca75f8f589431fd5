{{- /* The code at /opt/chart/hooks. It is no part of the generation: an upgrade changes it under running pods. */}}
{{- $hooks := list "training.server" }}
{{- if include "tf-distributed.isRun" . }}
  {{- $hooks = concat $hooks (list "training.gate" "training.launcher") }}
{{- else }}
  {{- $hooks = append $hooks "training.standalone" }}
{{- end }}
{{- if .Values.code }}
  {{- $hooks = append $hooks "training.code" }}
{{- end }}
{{- if or .Values.setup.downloads .Values.setup.repositories }}
  {{- $hooks = append $hooks "setup.stage" }}
{{- end }}
{{- if .Values.setup.packages }}
  {{- $hooks = append $hooks "training.packages" }}
{{- end }}
{{- if include "tf-distributed.tpu.isCloud" . }}
  {{- $hooks = append $hooks "tpu.discover" }}
{{- end }}
{{- if include "tf-distributed.capture.enabled" . }}
  {{- $hooks = append $hooks "training.capture" }}
{{- end }}
{{- $files := include "tf-distributed.hooks.data" (dict "root" $ "hooks" $hooks) | fromYaml }}
{{- $generation := include "tf-distributed.generation" . }}
{{- $version := toJson $files | sha256sum | trunc 8 }}
{{- range include "tf-distributed.hooks.parts" . | fromYamlArray }}
{{- $data := dict }}
{{- $areas := .areas }}
{{- range $key, $text := $files }}
  {{- if regexMatch (printf "^hooks--(%s)" $areas) $key }}
    {{- $_ := set $data $key $text }}
    {{- $_ = unset $files $key }}
  {{- end }}
{{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "tf-distributed.fullname" $ }}-{{ .name }}-{{ $generation }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "tf-distributed.labels" $ | nindent 4 }}
  {{- with include "tf-distributed.tpu.beforeTheCheck" $ }}
  annotations:
    {{ . }}
  {{- end }}
data:
  {{- if .loader }}
  __main__.py: {{ $.Files.Get "files/loader.py" | include "tf-distributed.block" }}
  {{- end }}
  {{- /* From this, the loader tells whether an upgrade has reached every part. */}}
  {{ .name }}.version: {{ quote $version }}
  {{- with $data }}
  {{- include "tf-distributed.yaml" . | nindent 2 }}
  {{- end }}
{{- end }}
