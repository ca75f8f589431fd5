{{- if eq .Values.mode "servers" }}
{{- $balancer := .Values.servers.loadBalancer }}
{{- range $role, $replicas := include "tf-distributed.roles" . | fromJson }}
{{- range $index := until (int $replicas) }}
{{- $isEntry := and (eq $role "worker") (eq $index 0) }}
{{- $exposed := and $balancer.enabled (or $isEntry (and (eq $role "worker") $balancer.allWorkers)) }}
{{- if or $isEntry $exposed $.Values.servers.taskServices }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "tf-distributed.metadata" (list $ (include "tf-distributed.servers.serviceName" (list $ $role $index))) | nindent 2 }}
  {{- if $exposed }}
  annotations:
    {{- include "tf-distributed.values.textMap" (list "servers.loadBalancer.annotations" $balancer.annotations) | nindent 4 }}
  {{- end }}
spec:
  type: {{ ternary "LoadBalancer" "ClusterIP" $exposed }}
  {{- if $exposed }}
  loadBalancerSourceRanges: {{ toJson $balancer.sourceRanges }}
  externalTrafficPolicy: Local # keeps the client's address, which the NetworkPolicy checks
  {{- end }}
  selector:
    {{- include "tf-distributed.selectorLabels" $ | nindent 4 }}
    app.kubernetes.io/component: {{ $role }}
    apps.kubernetes.io/pod-index: {{ quote $index }}
  ports:
    - {name: grpc, port: {{ int $.Values.port }}}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
