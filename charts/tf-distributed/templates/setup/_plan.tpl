{{/*
setup.json, checked and with every default filled in, or nothing if there are no steps.
Usage: include "tf-distributed.setup.plan" .
*/}}
{{- define "tf-distributed.setup.plan" -}}
{{- with .Values.setup }}
{{- $downloads := list }}
{{- range $i, $item := .downloads }}
{{- $key := printf "setup.downloads[%d]" $i }}
{{- $url := include "tf-distributed.setup.url" (list $key $item.url (list "gs" "s3" "https" "http")) }}
{{- $path := include "tf-distributed.setup.path" (list $key $item.path (ternary (list "/data" "/shared") (list "/data") $.Values.storage.enabled)) }}
{{- $downloads = append $downloads (merge (dict "url" $url "path" $path) (omit $item "url" "path")) }}
{{- end }}
{{- $repositories := list }}
{{- $folders := list }}
{{- range $i, $item := .repositories }}
{{- $key := printf "setup.repositories[%d]" $i }}
{{- $url := include "tf-distributed.setup.url" (list $key $item.url (list "https" "http" "git")) }}
{{- $path := include "tf-distributed.setup.path" (list $key ($item.path | default (base $url | trimSuffix ".git")) (list "/data")) }}
{{- if or (eq $path "/data") (has $path $folders) }}
{{- fail (printf "%s.path: %s is taken. Give each repository a folder of its own in /data." $key $path) }}
{{- end }}
{{- $folders = append $folders $path }}
{{- $ref := $item.ref | default "HEAD" | trim }}
{{- if not (or $.Values.storage.enabled (regexMatch "^[0-9a-f]{40}$" $ref)) }}
{{- fail (printf "%s.ref: tasks agree on the commit of %q through shared storage. Give a full commit hash, or turn storage.enabled on." $key $ref) }}
{{- end }}
{{- $pythonPath := list }}
{{- range $item.pythonPath }}
{{- $pythonPath = append $pythonPath (include "tf-distributed.setup.path" (list (printf "%s.pythonPath" $key) . (list $path))) }}
{{- end }}
{{- $secret := empty $item.secretName | ternary "" (printf "/opt/chart/git/%d" $i) }}
{{- $repositories = append $repositories (dict "url" $url "ref" $ref "path" $path "secret" $secret "force_update" (not (empty $item.forceUpdate)) "python_path" $pythonPath) }}
{{- end }}
{{- if or $downloads $repositories .packages }}
{{- dict
  "downloads" $downloads
  "repositories" $repositories
  "packages" (.packages | default list)
  "scratch" "/data"
  "scratch_size" (.scratch.size | default "")
  "shared" (ternary "/shared" "" $.Values.storage.enabled)
  "max_unpacked_size" .maxUnpackedSize | toJson }}
{{- end }}
{{- end }}
{{- end }}

{{/* A URL with its scheme in lower case. Usage: include "tf-distributed.setup.url" (list $key $url $schemes) */}}
{{- define "tf-distributed.setup.url" -}}
{{- $parts := splitn "://" 2 (index . 1 | trim) }}
{{- if not (and (has (lower $parts._0) (index . 2)) (regexMatch "^[^/]" ($parts._1 | default ""))) }}
{{- fail (printf "%s.url: it must start with one of %s, then :// and a host or bucket." (first .) (index . 2 | join ", ")) }}
{{- end }}
{{- if regexMatch "^[^/]*@" $parts._1 }}
{{- fail (printf "%s.url: it holds a user name or password, which a ConfigMap would show to everyone. Use a Secret." (first .)) }}
{{- end }}
{{- lower $parts._0 }}://{{ $parts._1 }}
{{- end }}

{{/*
A path made absolute, which must be in one of the given folders. A relative one is in the first.
Usage: include "tf-distributed.setup.path" (list $key $path (list "/data" "/shared"))
*/}}
{{- define "tf-distributed.setup.path" -}}
{{- $given := index . 1 | default "" }}
{{- $path := isAbs $given | ternary $given (printf "%s/%s" (index . 2 | first) $given) | clean }}
{{- $inside := false }}
{{- range index . 2 }}
{{- $inside = or $inside (hasPrefix (printf "%s/" .) (printf "%s/" $path)) }}
{{- end }}
{{- if not $inside }}
{{- fail (printf "%s: the path %q must be in %s." (first .) $given (index . 2 | join " or ")) }}
{{- end }}
{{- $path }}
{{- end }}
