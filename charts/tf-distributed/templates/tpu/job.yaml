{{- /* Reports to whoever runs Helm. The coordinator does not wait for this: it has the same container. */}}
{{- if and (include "tf-distributed.tpu.isCloudTpu" .) (not .Values.run.suspend) }}
{{- $generation := include "tf-distributed.generation" . }}
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "tf-distributed.metadata" (list . (printf "%s-discovery-%s" (include "tf-distributed.fullname" .) $generation)) | nindent 2 }}
    app.kubernetes.io/component: discovery
  annotations:
    helm.sh/hook: post-install,post-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
    helm.sh/hook-output-log-policy: hook-succeeded,hook-failed
spec:
  backoffLimit: 0
  activeDeadlineSeconds: {{ add .Values.tpu.timeoutSeconds 300 }}
  ttlSecondsAfterFinished: 3600
  template:
    metadata:
      {{- include "tf-distributed.pod.metadata" (list . "discovery" dict dict) | nindent 6 }}
    spec:
      {{- include "tf-distributed.pod.defaults" (list . (pick .Values.chief "nodeSelector" "tolerations")) | nindent 6 }}
      restartPolicy: Never
      containers:
        {{- include "tf-distributed.tpu.discoveryContainer" (list . dict) | nindent 8 }}
      volumes:
        {{- include "tf-distributed.pod.codeVolumes" (list . $generation) | nindent 8 }}
{{- end }}
