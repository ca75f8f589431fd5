{{- /* Tells the leader of a new size or rule, which a mounted ConfigMap would take a minute to do. */}}
{{- if include "tf-distributed.hasUpgradeHook" . }}
{{- $name := include "tf-distributed.fullname" . }}
{{- $generation := include "tf-distributed.generation" . }}
{{- $leader := include "tf-distributed.leader" . }}
{{- $rules := include "tf-distributed.rules" . | fromYaml | toJson }}
{{- $statusJob := and (include "tf-distributed.hasStatus" .) (include "tf-distributed.status.job" (dict "root" $ "generation" $generation)) }}
apiVersion: batch/v1
kind: Job
metadata:
  {{- /* Where hooks are applied as ordinary objects, other arguments need another Job. */}}
  name: {{ $name }}-upgrade-{{ print .Chart.Version $generation $rules $statusJob | sha256sum | trunc 6 }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "tf-distributed.labels" . | nindent 4 }}
    app.kubernetes.io/component: upgrade
  annotations:
    helm.sh/hook: pre-upgrade,pre-rollback
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded,hook-failed
    helm.sh/hook-output-log-policy: hook-failed
spec:
  backoffLimit: 2
  activeDeadlineSeconds: 1800
  ttlSecondsAfterFinished: 60
  template:
    metadata:
      {{- /* Whatever istioSidecar says: a sidecar would hold the upgrade open. */}}
      {{- include "tf-distributed.podMetadata" (dict "root" $ "component" "upgrade" "labels" (dict "sidecar.istio.io/inject" "false")) | nindent 6 }}
    spec:
      {{- include "tf-distributed.podSettings" (dict "root" $ "own" (pick .Values.worker "tolerations") "account" (print $name "-upgrade")) | nindent 6 }}
      restartPolicy: Never
      containers:
        {{- /* On the TensorFlow image, the only one that a run with no set-up is known to be able to pull. */}}
        - name: upgrade
          image: {{ include "tf-distributed.image" (dict "root" $ "image" .Values.image) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [python3, /opt/chart/hooks, training.upgrade]
          args:
            - --generation={{ $generation }}
            - --leader={{ $name }}-leader:{{ int .Values.controlPort }}
            - {{ include "tf-distributed.literal" (print "--rules=" $rules) }}
            {{- with $statusJob }}
            - --status-job={{ . }}
            {{- end }}
            - {{ $name }}-{{ $leader }}-{{ $generation }}
            {{- range $role, $_ := omit (include "tf-distributed.roles" . | fromYaml) $leader }}
            - {{ $name }}-{{ $role }}-{{ $generation }}
            {{- end }}
          {{- include "tf-distributed.containerSettings" (dict "root" $ "resources" .Values.hooks.resources) | nindent 10 }}
          volumeMounts:
            - name: hooks
              mountPath: /opt/chart/hooks
      volumes:
        - name: hooks
          configMap:
            name: {{ $name }}-upgrade
            items:
              {{- include "tf-distributed.hooks.items" (dict "root" $ "hook" "training.upgrade") | nindent 14 }}
{{- end }}
