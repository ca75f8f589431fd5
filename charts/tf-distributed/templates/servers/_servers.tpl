{{/* A server's own Service. Usage: include "tf-distributed.servers.serviceName" (list $ "worker" 0) */}}
{{- define "tf-distributed.servers.serviceName" -}}
{{- (first .).Values.servers.namePrefix | default (include "tf-distributed.fullname" (first .)) }}-{{ index . 1 }}{{ index . 2 }}
{{- end }}

{{/* The cluster spec, as JSON. Usage: include "tf-distributed.servers.cluster" . | fromJson */}}
{{- define "tf-distributed.servers.cluster" -}}
{{- $cluster := dict }}
{{- range $role, $replicas := include "tf-distributed.roles" . | fromJson }}
{{- $pattern := include (ternary "tf-distributed.servers.serviceName" "tf-distributed.roles.hostname" $.Values.servers.taskServices) (list $ $role "{}") }}
{{- $addresses := list }}
{{- range until (int $replicas) }}
{{- $addresses = append $addresses (printf "%s:%d" (replace "{}" (toString .) $pattern) (int $.Values.port)) }}
{{- end }}
{{- $_ := set $cluster $role $addresses }}
{{- end }}
{{- toJson $cluster }}
{{- end }}
