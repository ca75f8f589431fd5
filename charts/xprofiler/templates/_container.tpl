{{/*
What every container has, with the limits that a ResourceQuota demands. values.yaml cannot hold them: a larger request
in someone's values would exceed them, and --reuse-values would hide them. `cpu` is 1 unless given. Null resources stay so.
Ephemeral storage has a request and a limit, as a LimitRange's default limit could lie below a lone request.
Usage: include "xprofiler.container" (dict "root" $ "resources" .Values.resources "cpu" 2 "disk" "4Gi")
*/}}
{{- define "xprofiler.container" -}}
{{- $resources := .resources | default dict | deepCopy }}
{{- $requests := $resources.requests | default dict }}
{{- $limits := $resources.limits | default dict }}
{{- if eq (toString $limits.cpu) "0" }}
  {{- $_ := unset $limits "cpu" }}
{{- else if $requests.cpu }}
  {{- $limits = (include "xprofiler.limited" (dict "resources" $resources "limits" (dict "cpu" (.cpu | default 1))) | fromYaml).limits }}
{{- end }}
{{- with and $resources .disk }}
  {{- $disk := coalesce (get $limits "ephemeral-storage") (get $requests "ephemeral-storage") . }}
  {{- $_ := set $limits "ephemeral-storage" $disk }}
  {{- $_ := set $requests "ephemeral-storage" (get $requests "ephemeral-storage" | default $disk) }}
{{- end }}
{{- $filled := dict }}
{{- range $field, $value := dict "requests" $requests "limits" $limits "claims" $resources.claims }}
  {{- if $value }}
    {{- $_ := set $filled $field $value }}
  {{- end }}
{{- end }}
{{- include "xprofiler.containerSettings" (dict "root" .root "resources" $filled) }}
{{- end }}
