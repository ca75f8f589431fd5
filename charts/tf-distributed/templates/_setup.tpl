{{/* A URL with its scheme in lower case. Usage: include "tf-distributed.setup.url" $url */}}
{{- define "tf-distributed.setup.url" -}}
{{- $parts := trim . | splitn "://" 2 }}
{{- lower $parts._0 }}://{{ $parts._1 }}
{{- end }}

{{/* A path made absolute. Usage: include "tf-distributed.setup.path" (dict "path" $path "in" "/data") */}}
{{- define "tf-distributed.setup.path" -}}
{{- $path := .path | default "" }}
{{- isAbs $path | ternary $path (print .in "/" $path) | clean }}
{{- end }}

{{/* Where a repository is checked out. Usage: include "tf-distributed.setup.checkout" $repository */}}
{{- define "tf-distributed.setup.checkout" -}}
{{- include "tf-distributed.setup.path" (dict "path" (.path | default (trim .url | base | trimSuffix ".git")) "in" "/data") }}
{{- end }}
