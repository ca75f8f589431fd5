{{- if eq .Values.mode "servers" }}
{{- $generation := include "tf-distributed.generation" . }}
{{- $cluster := include "tf-distributed.servers.cluster" . | fromJson }}
{{- range $role, $addresses := $cluster }}
{{- $task := list $ $role $generation }}
{{- $own := get $.Values $role }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "tf-distributed.metadata" (list $ (include "tf-distributed.roles.workload" $task)) | nindent 2 }}
    app.kubernetes.io/component: {{ $role }}
    {{- with $.Values.scheduling.queue }}
    kueue.x-k8s.io/queue-name: {{ quote . }}
    {{- end }}
spec:
  replicas: {{ ternary 0 (len $addresses) $.Values.run.suspend }}
  serviceName: {{ include "tf-distributed.fullname" $ }}
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      {{- include "tf-distributed.selectorLabels" $ | nindent 6 }}
      app.kubernetes.io/component: {{ $role }}
  template:
    metadata:
      {{- include "tf-distributed.task.metadata" $task | nindent 6 }}
    spec:
      {{- include "tf-distributed.pod.defaults" (list $ $own) | nindent 6 }}
      {{- include "tf-distributed.task.scheduling" $task | nindent 6 }}
      terminationGracePeriodSeconds: {{ int $.Values.run.stopGraceSeconds }}
      containers:
        - name: tensorflow
          {{- include "tf-distributed.pod.trainerContainer" (list $ $own) | nindent 10 }}
          {{- if not (and $.Values.servers.legacyFlags (include "tf-distributed.roles.isServer" $task)) }}
          command: {{ include "tf-distributed.roles.program" $task }}
          {{- end }}
          {{- if $.Values.servers.legacyFlags }}
          args:
            - --cluster_spec=worker|{{ join ";" $cluster.worker }}{{ with $cluster.ps }},ps|{{ join ";" . }}{{ end }}
            - --job_name={{ $role }}
            - --task_id=$(TASK_INDEX)
          {{- end }}
          {{- with $.Values.workingDir }}
          workingDir: {{ toJson . }}
          {{- end }}
          {{- $fixed := dict "TF_CONFIG" nil "TASK_INDEX" (dict "valueFrom" (dict "fieldRef" (dict "fieldPath" "metadata.labels['apps.kubernetes.io/pod-index']"))) }}
          {{- $variables := include "tf-distributed.pod.env" (list $ (list (printf "%s.env" $role) $own.env) (list "fixed" $fixed)) | fromYaml }}
          {{- $config := printf `{"cluster":%s,"task":{"type":"%s","index":$(TASK_INDEX)}}` (toJson $cluster) $role }}
          env: {{ append $variables.env (dict "name" "TF_CONFIG" "value" $config) | toJson }}
          envFrom: {{ toJson $variables.envFrom }}
          ports:
            - {name: grpc, containerPort: {{ int $.Values.port }}}
          readinessProbe:
            tcpSocket: {port: grpc}
            periodSeconds: 2
          volumeMounts:
            {{- include "tf-distributed.task.mounts" $task | nindent 12 }}
      volumes:
        {{- include "tf-distributed.task.volumes" $task | nindent 8 }}
{{- end }}
{{- end }}
