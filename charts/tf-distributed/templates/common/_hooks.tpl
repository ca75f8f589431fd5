{{/* Generated from common/_hooks.tpl by `make generate`. Do not edit. */}}
{{/*
The source of the given hooks, as the data of a ConfigMap. A key cannot hold a slash, so "--" stands for it.
Usage: include "tf-distributed.hooks.data" (dict "root" $ "hooks" (list "AREA.NAME"))
*/}}
{{- define "tf-distributed.hooks.data" -}}
{{- $data := dict }}
{{- range $path, $_ := .root.Files.Glob "files/hooks/**.{py,in,txt}" }}
  {{- $_ := set $data ($path | trimPrefix "files/" | replace "/" "--") ($.root.Files.Get $path) }}
{{- end }}
{{- include "tf-distributed.yaml" $data }}
{{- end }}
