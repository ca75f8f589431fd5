{{- if not (include "tf-distributed.isRun" .) }}
{{- $balancer := .Values.servers.loadBalancer }}
{{- range $role, $row := include "tf-distributed.roles" . | fromYaml }}
{{- range $index := until (int $row.replicas) }}
{{- $isEntry := and (eq $role "worker") (eq $index 0) }}
{{- $exposed := and $balancer.enabled (or $isEntry (and (eq $role "worker") $balancer.allWorkers)) }}
{{- if or $isEntry $exposed $.Values.servers.taskServices }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "tf-distributed.servers.prefix" $ }}-{{ $role }}{{ $index }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "tf-distributed.labels" $ | nindent 4 }}
  {{- with include "tf-distributed.textMap" (ternary $balancer.annotations dict $exposed) }}
  annotations:
    {{- . | nindent 4 }}
  {{- end }}
spec:
  type: {{ ternary "LoadBalancer" "ClusterIP" $exposed }}
  {{- if $exposed }}
  loadBalancerSourceRanges:
    {{- toYaml $balancer.sourceRanges | nindent 4 }}
  externalTrafficPolicy: Local # keeps the client's address, which the NetworkPolicy checks
  {{- end }}
  selector:
    {{- include "tf-distributed.selectorLabels" $ | nindent 4 }}
    app.kubernetes.io/component: {{ $role }}
    apps.kubernetes.io/pod-index: {{ quote $index }}
  ports:
    - name: grpc
      port: {{ int $.Values.port }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
