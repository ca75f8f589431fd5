{{/*
The given hooks and what they import, as the data of a ConfigMap. A key cannot hold a slash, so "--" stands for it.
After naming another hook, run `make generate`.
Usage: include "CHART.hooks.data" (dict "root" $ "hooks" (list "AREA.NAME"))
*/}}
{{- define "CHART.hooks.data" -}}
{{- $index := .root.Subcharts.bundle.Files.Get "files/hooks/GENERATED.yaml" | fromYaml }}
{{- $data := dict }}
{{- range $hook := .hooks }}
  {{- range $path := get $index $hook }}
    {{- $_ := set $data (print "hooks--" (replace "/" "--" $path)) ($.root.Subcharts.bundle.Files.Get (print "files/hooks/" $path)) }}
  {{- end }}
{{- end }}
{{- include "CHART.yaml" $data }}
{{- end }}

{{/* The items that turn a hook's keys in a ConfigMap back into the package. Usage: include "CHART.hooks.items" (dict "root" $ "hook" "AREA.NAME") */}}
{{- define "CHART.hooks.items" -}}
{{- $items := list }}
{{- range $path := get (.root.Subcharts.bundle.Files.Get "files/hooks/GENERATED.yaml" | fromYaml) .hook }}
  {{- $items = append $items (dict "key" (print "hooks--" (replace "/" "--" $path)) "path" $path) }}
{{- end }}
{{- toYaml $items }}
{{- end }}
