{{- /* Reports to whoever runs Helm. The coordinator does not wait for this: it has the same container. */}}
{{- if and (include "tf-distributed.tpu.isCloud" .) (not .Values.run.suspend) }}
{{- $generation := include "tf-distributed.generation" . }}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "tf-distributed.fullname" . }}-discovery-{{ $generation }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "tf-distributed.labels" . | nindent 4 }}
    app.kubernetes.io/component: discovery
  annotations:
    helm.sh/hook: post-install,post-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
    helm.sh/hook-output-log-policy: hook-succeeded,hook-failed
    argocd.argoproj.io/hook: Sync
    argocd.argoproj.io/sync-wave: "-1"
spec:
  backoffLimit: 0
  activeDeadlineSeconds: {{ add .Values.tpu.timeoutSeconds 300 }}
  ttlSecondsAfterFinished: 3600
  template:
    metadata:
      {{- include "tf-distributed.podMetadata" (dict "root" $ "component" "discovery" "labels" (dict "sidecar.istio.io/inject" "false")) | nindent 6 }}
    spec:
      {{- include "tf-distributed.podSettings" (dict "root" $ "own" (pick .Values.chief "nodeSelector" "tolerations") "noStorage" true) | nindent 6 }}
      restartPolicy: Never
      containers:
        - name: discovery
          image: {{ include "tf-distributed.image" (dict "root" $ "image" .Values.hooks.image) | quote }}
          imagePullPolicy: {{ .Values.hooks.image.pullPolicy }}
          command: [python3, /opt/chart/hooks]
          args:
            - tpu.discover
            {{- include "tf-distributed.tpu.discoveryFlags" . | nindent 12 }}
          env:
            {{- include "tf-distributed.variables" (dict "root" $ "own" .Values.hooks.env) | nindent 12 }}
          {{- with .Values.envFrom }}
          envFrom:
            {{- include "tf-distributed.yaml" . | nindent 12 }}
          {{- end }}
          {{- include "tf-distributed.containerSettings" (dict "root" $ "resources" (include "tf-distributed.resources.small" . | fromYaml)) | nindent 10 }}
          volumeMounts:
            {{- include "tf-distributed.chartMounts" . | nindent 12 }}
      volumes:
        {{- include "tf-distributed.chartVolumes" (dict "root" $ "generation" $generation) | nindent 8 }}
{{- end }}
