{{/*
A value that must reach a program as the text that was typed. YAML has already turned `no` into false and `2.20`
into 2.2, so those are refused; whole numbers are safe once they are kept from becoming 1e+06.
Usage: include "tf-distributed.values.text" (list "env.SEED" $value)
*/}}
{{- define "tf-distributed.values.text" -}}
{{- $key := index . 0 }}
{{- $value := index . 1 }}
{{- if kindIs "string" $value }}
{{- $value }}
{{- else if or (kindIs "int64" $value) (and (kindIs "float64" $value) (regexMatch "^-?[0-9]{1,15}$" (toJson $value))) }}
{{- toJson $value }}
{{- else }}
{{- fail (printf "%s: YAML read this as %s, which may not be what you typed. Put it in quotes, or use --set-string." $key (toJson $value)) }}
{{- end }}
{{- end }}

{{/*
The same, for a container's command, args or env, where Kubernetes would expand $(NAME) and shorten $$.
Usage: include "tf-distributed.values.literal" (list "args[0]" $value) | toJson
*/}}
{{- define "tf-distributed.values.literal" -}}
{{- regexReplaceAll `(\$+)([$(])` (include "tf-distributed.values.text" .) "${1}${1}${2}" }}
{{- end }}

{{/*
Labels, annotations or a node selector as YAML, with every value as text.
Usage: include "tf-distributed.values.textMap" (list "podLabels" .Values.podLabels)
*/}}
{{- define "tf-distributed.values.textMap" -}}
{{- $lines := list }}
{{- range $name, $value := index . 1 }}
{{- if not (kindIs "invalid" $value) }}
{{- $text := include "tf-distributed.values.text" (list (printf "%s.%s" (first $) $name) $value) }}
{{- $lines = append $lines (printf "%s: %s" (toJson $name) (toJson $text)) }}
{{- end }}
{{- end }}
{{- /* Not toYaml: Helm deletes the words "<no value>" from its output, and JSON escapes them. */}}
{{- join "\n" $lines | default "{}" }}
{{- end }}

{{/*
The same for labels and node selectors, whose values Kubernetes restricts.
Usage: include "tf-distributed.values.labels" (list "podLabels" .Values.podLabels)
*/}}
{{- define "tf-distributed.values.labels" -}}
{{- $text := include "tf-distributed.values.textMap" . }}
{{- range $name, $value := fromYaml $text }}
{{- if not (regexMatch `^([a-zA-Z0-9]([\w.-]{0,61}[a-zA-Z0-9])?)?$` $value) }}
{{- fail (printf "%s.%s: %q cannot be a label's value. Use at most 63 letters, digits, and - _ . between them." (first $) $name $value) }}
{{- end }}
{{- end }}
{{- $text }}
{{- end }}

{{/*
A container's env, from pairs of a key and its variables. Each is a map or a Kubernetes list, and a later one wins.
Usage: include "tf-distributed.values.env" (list (list "defaults" $defaults) (list "env" .Values.env))
*/}}
{{- define "tf-distributed.values.env" -}}
{{- $byName := dict }}
{{- range $pair := . }}
{{- $key := index $pair 0 }}
{{- $variables := index $pair 1 }}
{{- range $name, $value := $variables }}
{{- $variable := dict "name" $name "value" $value }}
{{- if kindIs "slice" $variables }}
{{- if not (and (kindIs "map" $value) (kindIs "string" $value.name) $value.name (empty (omit $value "name" "value" "valueFrom"))) }}
{{- fail (printf "%s[%d]: write each item as {name: NAME, value: TEXT} or {name: NAME, valueFrom: ...}." $key $name) }}
{{- end }}
{{- $variable = merge (deepCopy $value) (ternary dict (dict "value" "") (or (hasKey $value "value") (hasKey $value "valueFrom"))) }}
{{- else if and (kindIs "map" $value) (hasKey $value "valueFrom") }}
{{- $variable = dict "name" $name "valueFrom" $value.valueFrom }}
{{- end }}
{{- if not (regexMatch "^[-._a-zA-Z][-._a-zA-Z0-9]*$" $variable.name) }}
{{- fail (printf "%s: %q is not a variable's name. Use letters, digits and _." $key $variable.name) }}
{{- end }}
{{- if $variable.valueFrom }}
{{- $_ := set $byName $variable.name (omit $variable "value") }}
{{- else if kindIs "invalid" $variable.value }}
{{- $_ := unset $byName $variable.name }}
{{- else }}
{{- $text := include "tf-distributed.values.literal" (list (printf "%s.%s" $key $variable.name) $variable.value) }}
{{- $_ := set $byName $variable.name (dict "name" $variable.name "value" $text) }}
{{- end }}
{{- end }}
{{- end }}
{{- $env := list }}
{{- range keys $byName | sortAlpha }}
{{- $env = append $env (get $byName .) }}
{{- end }}
{{- toJson $env }}
{{- end }}

{{/*
A container's image and imagePullPolicy.
Usage: include "tf-distributed.values.image" (list $ "hooks.image" .Values.hooks.image)
*/}}
{{- define "tf-distributed.values.image" -}}
{{- $key := index . 1 }}
{{- $image := index . 2 }}
{{- $reference := $image.repository }}
{{- with ((first .).Values.global).imageRegistry }}
{{- $reference = printf "%s/%s" (trimSuffix "/" .) (regexReplaceAll "^(localhost|[^/]*[.:][^/]*)/" $reference "") }}
{{- end }}
{{- if not (or $image.tag $image.digest) }}
{{- fail (printf "%s: give a tag or a digest." $key) }}
{{- end }}
{{- if kindIs "float64" $image.tag }}
{{- fail (printf "%s.tag: YAML read this as the number %s, which may not be what you typed. Put it in quotes." $key (toJson $image.tag)) }}
{{- end }}
{{- with $image.tag }}
{{- $reference = printf "%s:%v" $reference . }}
{{- end }}
{{- with $image.digest }}
{{- $reference = printf "%s@%s" $reference . }}
{{- end }}
{{- if not (regexMatch "^([\\w.-]+(:[0-9]+)?/)?[a-z0-9._/-]+(:\\w[\\w.-]*)?(@sha256:[0-9a-f]{64})?$" $reference) }}
{{- fail (printf "%s: %q is not an image. Give repository, tag and digest (sha256:...) each in its own key." $key $reference) }}
{{- end -}}
image: {{ $reference | quote }}
imagePullPolicy: {{ $image.pullPolicy }}
{{- end }}

{{/*
Any text as a name that a Service can have, of at most the given length. A hash keeps changed names apart.
Usage: include "tf-distributed.values.dnsName" (list $name 42)
*/}}
{{- define "tf-distributed.values.dnsName" -}}
{{- $name := index . 0 }}
{{- $limit := index . 1 }}
{{- if and (le (len $name) $limit) (regexMatch "^[a-z]([-a-z0-9]*[a-z0-9])?$" $name) }}
{{- $name }}
{{- else }}
{{- $plain := regexReplaceAll "^([^a-z]|$)" (regexReplaceAll "[^a-z0-9]+" (lower $name) "-") "r${1}" }}
{{- $plain | trunc (int (sub $limit 7)) | trimSuffix "-" }}-{{ sha256sum $name | trunc 6 }}
{{- end }}
{{- end }}
