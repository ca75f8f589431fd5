{{/*
The hooks' source files, as the data of a ConfigMap. A key cannot hold a slash, so "--" stands for it.
Usage: include "xprofiler.hooks.data" .
*/}}
{{- define "xprofiler.hooks.data" -}}
{{- $data := dict }}
{{- range $path, $_ := .Files.Glob "files/hooks/**.{py,in,txt}" }}
{{- $_ := set $data ($path | trimPrefix "files/hooks/" | replace "/" "--") ($.Files.Get $path) }}
{{- end }}
{{- if not $data }}
{{- fail "files/hooks is empty. It is a symbolic link: clone with `git -c core.symlinks=true`, or install an archive from `make package`." }}
{{- end }}
{{- toYaml $data }}
{{- end }}

{{/*
The volume that turns such a ConfigMap back into the package. Mount it at /opt/chart/hooks.
Usage: include "xprofiler.hooks.volume" (list $ $configMapName)
*/}}
{{- define "xprofiler.hooks.volume" -}}
- name: hooks
  configMap:
    name: {{ index . 1 }}
    items:
      {{- range $path, $_ := (first .).Files.Glob "files/hooks/**.{py,in,txt}" }}
      {{- $path = trimPrefix "files/hooks/" $path }}
      - {key: {{ replace "/" "--" $path }}, path: {{ $path }}}
      {{- end }}
{{- end }}
