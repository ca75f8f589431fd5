{{/*
The pod template of a role's Job.
Usage: include "tf-distributed.run.pod" (list $ "worker" $generation)
*/}}
{{- define "tf-distributed.run.pod" -}}
{{- $root := index . 0 }}
{{- $role := index . 1 }}
{{- $values := $root.Values }}
{{- $own := get $values $role }}
{{- $tpuEnv := dict }}
{{- if eq $values.mode "tpu" }}
{{- $tpuEnv = include "tf-distributed.tpu.env" . | fromYaml }}
{{- if eq $role "worker" }}
{{- $own = merge (include "tf-distributed.tpu.host" $root | fromYaml) $own }}
{{- end }}
{{- end -}}
metadata:
  {{- include "tf-distributed.task.metadata" . | nindent 2 }}
spec:
  {{- include "tf-distributed.pod.defaults" (list $root $own) | nindent 2 }}
  {{- include "tf-distributed.task.scheduling" . | nindent 2 }}
  restartPolicy: Never
  subdomain: {{ include "tf-distributed.fullname" $root }}
  terminationGracePeriodSeconds: {{ add $values.run.stopGraceSeconds 10 }}
  initContainers:
    - name: gate
      {{- include "tf-distributed.pod.trainerContainer" (list $root (dict "resources" $values.hooks.resources)) | nindent 6 }}
      command: [python3, /opt/chart/hooks, training.gate]
      args:
        - --selector=app.kubernetes.io/instance={{ $root.Release.Name }},app.kubernetes.io/name={{ $root.Chart.Name }}
        - --job={{ include "tf-distributed.roles.workload" . }}
        - --job-uid=$(JOB_UID)
        - --task={{ $role }}-$(JOB_COMPLETION_INDEX)
        - --credentials=/opt/chart/gate
        {{- if eq $role "evaluator" }}
        - --outlives-success
        {{- end }}
      env:
        - name: JOB_UID
          valueFrom:
            fieldRef:
              fieldPath: metadata.labels['batch.kubernetes.io/controller-uid']
      volumeMounts:
        {{- include "tf-distributed.pod.codeMounts" $root | nindent 8 }}
        - {name: gate, mountPath: /opt/chart/gate}
    {{- include "tf-distributed.setup.containers" . | nindent 4 }}
    {{- if and (eq $role "chief") (include "tf-distributed.tpu.isCloudTpu" $root) }}
    {{- include "tf-distributed.tpu.discoveryContainer" (list $root (dict "TASK_POD" "/opt/chart")) | nindent 4 }}
    {{- end }}
  containers:
    - name: tensorflow
      {{- include "tf-distributed.pod.trainerContainer" (list $root $own) | nindent 6 }}
      command:
        - python3
        - /opt/chart/hooks
        - training.launcher
        - --task={{ $role }}-$(JOB_COMPLETION_INDEX)
        - --address=$(POD_IP)
        {{- if include "tf-distributed.roles.isServer" . }}
        - --server
        {{- end }}
        - --
      args: {{ include "tf-distributed.roles.program" . }}
      {{- with $values.workingDir }}
      workingDir: {{ toJson . }}
      {{- end }}
      {{- $downward := include "tf-distributed.run.downward" . | fromYaml }}
      {{- include "tf-distributed.pod.env" (list $root (list "tpu" $tpuEnv) (list "env" $values.env) (list (printf "%s.env" $role) $own.env) (list "fixed" $downward)) | nindent 6 }}
      ports:
        - {name: grpc, containerPort: {{ include "tf-distributed.roles.port" $root }}}
        - {name: control, containerPort: {{ int $values.controlPort }}}
      {{- with int $values.run.frozenSeconds }}
      {{- /* The launcher watches the program; this watches the launcher. */}}
      livenessProbe:
        httpGet: {port: control}
        initialDelaySeconds: 10
        periodSeconds: {{ max 1 (div . 4) }}
        timeoutSeconds: {{ max 1 (div . 4) }}
        failureThreshold: 4
        terminationGracePeriodSeconds: 1
      {{- end }}
      volumeMounts:
        {{- include "tf-distributed.task.mounts" . | nindent 8 }}
  volumes:
    {{- include "tf-distributed.task.volumes" . | nindent 4 }}
    - name: gate
      projected:
        sources:
          - serviceAccountToken: {path: token}
          - configMap: {name: kube-root-ca.crt}
          - downwardAPI:
              items:
                - {path: namespace, fieldRef: {fieldPath: metadata.namespace}}
{{- end }}

{{- define "tf-distributed.run.downward" -}}
POD_IP: {valueFrom: {fieldRef: {fieldPath: status.podIP}}}
NODE_NAME: {valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
{{- end }}
