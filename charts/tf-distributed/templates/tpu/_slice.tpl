{{/*
A GKE slice's hosts and chips, as JSON.
Usage: include "tf-distributed.tpu.slice" .Values.tpu.slice | fromJson
*/}}
{{- define "tf-distributed.tpu.slice" -}}
{{- $flat := has .accelerator (list "tpu-v5-lite-podslice" "tpu-v6e-slice") }}
{{- $topology := .topology | default "" | lower | nospace }}
{{- if not (and .accelerator (regexMatch (printf "^[1-9][0-9]?(x[1-9][0-9]?){%d}$" (ternary 1 2 $flat)) $topology)) }}
{{- fail (printf "tpu.slice.topology: %q does not suit accelerator %q. v5e and v6e take one like 4x4; v4 and v5p take one like 2x2x2." $topology .accelerator) }}
{{- end }}
{{- $chips := 1 }}
{{- range splitList "x" $topology }}
{{- $chips = mul $chips . }}
{{- end }}
{{- $usual := eq $topology "1x1" | ternary 1 4 }}
{{- $perHost := int .chipsPerHost | default $usual }}
{{- if not (or (eq $perHost $usual) (and (eq $perHost 8) (eq $topology "2x4"))) }}
{{- fail (printf "tpu.slice.chipsPerHost: a %s slice has no hosts of %d chips. Leave it at 0." $topology $perHost) }}
{{- end }}
{{- if mod $chips $perHost }}
{{- fail (printf "tpu.slice.topology: %s is %d chips, which do not fill hosts of %d." $topology $chips $perHost) }}
{{- end }}
{{- dict "kind" "slice" "accelerator" .accelerator "topology" $topology "hosts" (div $chips $perHost) "chips_per_host" $perHost | toJson }}
{{- end }}

{{/* What a slice's hosts ask for, in the form of a role's values. Usage: include "tf-distributed.tpu.host" . | fromYaml */}}
{{- define "tf-distributed.tpu.host" -}}
{{- $slice := include "tf-distributed.tpu" . | fromJson }}
{{- $chips := dict "google.com/tpu" $slice.chips_per_host }}
{{- $nodes := dict "cloud.google.com/gke-tpu-accelerator" $slice.accelerator "cloud.google.com/gke-tpu-topology" $slice.topology -}}
resources: {{ merge (dict "requests" (deepCopy $chips) "limits" $chips) (.Values.worker.resources | default .Values.resources | default dict) | toJson }}
nodeSelector: {{ merge $nodes (.Values.worker.nodeSelector | default .Values.nodeSelector | default dict) | toJson }}
{{- end }}

{{/*
A role's variables on a slice. The launcher adds TPU_HOSTNAME_OVERRIDE, which differs from host to host.
Usage: include "tf-distributed.tpu.env" (list $ "worker" $generation) | fromYaml
*/}}
{{- define "tf-distributed.tpu.env" -}}
{{- $hosts := (include "tf-distributed.tpu" (first .) | fromJson).hosts }}
{{- if and $hosts (eq (index . 1) "worker") }}
{{- $names := list }}
{{- $pattern := include "tf-distributed.roles.hostname" . }}
{{- range until (int $hosts) }}
{{- $names = append $names (replace "{}" (toString .) $pattern) }}
{{- end -}}
TPU_WORKER_ID: {valueFrom: {fieldRef: {fieldPath: "metadata.labels['batch.kubernetes.io/job-completion-index']"}}}
TPU_WORKER_HOSTNAMES: {{ join "," $names }}
NEXT_PLUGGABLE_DEVICE_USE_C_API: "true"
TF_PLUGGABLE_DEVICE_LIBRARY_PATH: /lib/libtpu.so
{{- else if $hosts -}}
TPU_LOAD_LIBRARY: "0"
{{- end }}
{{- end }}
