{{/*
The ConfigMaps that make up /opt/chart/hooks. One would not do: `kubectl apply` copies an object into an annotation of
at most 256 KiB. A file goes into the first whose `areas` match the start of its key.
Usage: include "tf-distributed.hooks.parts" . | fromYamlArray
*/}}
{{- define "tf-distributed.hooks.parts" -}}
- {name: hooks, areas: training--, loader: true}
- {name: hooks-setup, areas: setup--|tpu--|requirements--}
- {name: hooks-common, areas: ""}
{{- end }}
