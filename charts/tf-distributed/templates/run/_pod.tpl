{{/*
The pod template of a role's Job.
Usage: include "tf-distributed.pod" (list $ "worker" $generation)
*/}}
{{- define "tf-distributed.pod" -}}
{{- $root := index . 0 }}
{{- $role := index . 1 }}
{{- $generation := index . 2 }}
{{- $values := $root.Values }}
{{- $own := get $values $role }}
{{- $name := include "tf-distributed.fullname" $root }}
{{- $labels := merge (include "tf-distributed.selectorLabels" $root | fromYaml) (dict "app.kubernetes.io/component" $role "tf-distributed/generation" $generation) -}}
metadata:
  labels:
    {{- include "tf-distributed.values.textMap" (list "podLabels" (merge $labels ($values.podLabels | default dict))) | nindent 4 }}
  annotations:
    {{- include "tf-distributed.values.textMap" (list "podAnnotations" $values.podAnnotations) | nindent 4 }}
spec:
  {{- include "tf-distributed.pod.defaults" (list $root $own) | nindent 2 }}
  restartPolicy: Never
  subdomain: {{ $name }}
  terminationGracePeriodSeconds: {{ add $values.run.stopGraceSeconds 10 }}
  initContainers:
    - name: gate
      {{- include "tf-distributed.values.image" (list $root "image" $values.image) | nindent 6 }}
      command: [python3, /opt/chart/hooks, training.gate]
      args:
        - --plan=/opt/chart/run/plan.json
        - --selector=app.kubernetes.io/instance={{ $root.Release.Name }},app.kubernetes.io/name={{ get $labels "app.kubernetes.io/name" }}
        - --job={{ include "tf-distributed.roles.jobName" . }}
        - --job-uid=$(JOB_UID)
        - --credentials=/opt/chart/credentials
        - --verdict=/opt/chart/state/verdict.json
      env:
        - name: JOB_UID
          valueFrom:
            fieldRef:
              fieldPath: metadata.labels['batch.kubernetes.io/controller-uid']
      resources: {{ $own.resources | default $values.resources | default dict | toJson }}
      securityContext: {{ $values.securityContext | default dict | toJson }}
      volumeMounts:
        - {name: hooks, mountPath: /opt/chart/hooks}
        - {name: run, mountPath: /opt/chart/run}
        - {name: state, mountPath: /opt/chart/state}
        - {name: gate-credentials, mountPath: /opt/chart/credentials}
  containers:
    - name: tensorflow
      {{- include "tf-distributed.values.image" (list $root "image" $values.image) | nindent 6 }}
      command:
        - python3
        - /opt/chart/hooks
        - training.launcher
        - --plan=/opt/chart/run/plan.json
        - --role={{ $role }}
        - --index=$(JOB_COMPLETION_INDEX)
        - --address=$(POD_IP)
        - --verdict=/opt/chart/state/verdict.json
        - --
      args: {{ include "tf-distributed.roles.program" (list $root $role) }}
      {{- $fixed := dict "POD_IP" (dict "valueFrom" (dict "fieldRef" (dict "fieldPath" "status.podIP"))) }}
      env: {{ include "tf-distributed.values.env" (list (list "defaults" (include "tf-distributed.pod.env" $root | fromYaml)) (list "env" $values.env) (list (printf "%s.env" $role) $own.env) (list "fixed" $fixed)) }}
      envFrom: {{ $values.envFrom | default list | toJson }}
      ports:
        - {name: grpc, containerPort: {{ int $values.port }}}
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
      resources: {{ $own.resources | default $values.resources | default dict | toJson }}
      securityContext: {{ $values.securityContext | default dict | toJson }}
      volumeMounts:
        {{- include "tf-distributed.pod.mounts" $root | nindent 8 }}
        - {name: run, mountPath: /opt/chart/run}
        - {name: state, mountPath: /opt/chart/state}
        - {name: shm, mountPath: /dev/shm}
  volumes:
    {{- include "tf-distributed.pod.volumes" (list $root $generation) | nindent 4 }}
    - name: run
      configMap:
        name: {{ $name }}-run-{{ $generation }}
    - {name: state, emptyDir: {}}
    - name: shm
      emptyDir: {medium: Memory, sizeLimit: {{ $values.shmSize | quote }}}
    - name: gate-credentials
      projected:
        sources:
          - serviceAccountToken: {path: token}
          - configMap:
              name: kube-root-ca.crt
          - downwardAPI:
              items:
                - {path: namespace, fieldRef: {fieldPath: metadata.namespace}}
{{- end }}
