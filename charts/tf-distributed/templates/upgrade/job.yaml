{{- /*
Refuses an upgrade whose pods could not start or set themselves up, and gives the leader notice of any other.
It does the same for a rollback.
A first revision has no trial, so its hook runs on the tasks' image, the only one that a run is known to be able to pull.
*/}}
{{- if include "tf-distributed.hasUpgradeHook" . }}
{{- $name := include "tf-distributed.fullname" . }}
{{- $image := ternary .Values.hooks.image (include "tf-distributed.taskImage" . | fromJson) .Release.IsUpgrade }}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "tf-distributed.upgrade.job" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "tf-distributed.labels" . | nindent 4 }}
    app.kubernetes.io/component: upgrade
  annotations:
    helm.sh/hook: pre-upgrade,pre-rollback
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded,hook-failed
    helm.sh/hook-output-log-policy: hook-failed
spec:
  {{- if .Release.IsUpgrade }}
  {{- /* Such a Job can be resized to nothing, and is then complete: that is how the trial stands in for it. */}}
  completionMode: Indexed
  completions: 1
  {{- end }}
  backoffLimit: 2
  podFailurePolicy:
    rules:
      - action: FailJob
        onExitCodes:
          operator: In
          values: [4]
  activeDeadlineSeconds: 1800
  ttlSecondsAfterFinished: 60
  template:
    metadata:
      {{- /* Whatever istioSidecar says: a sidecar would hold the upgrade open. */}}
      {{- include "tf-distributed.podMetadata" (dict "root" $ "component" "upgrade" "labels" (dict "sidecar.istio.io/inject" "false")) | nindent 6 }}
    spec:
      {{- include "tf-distributed.podSettings" (dict "root" $ "own" (include "tf-distributed.helperPlacement" . | fromYaml) "isOfAnUpgrade" true "account" (print $name "-upgrade")) | nindent 6 }}
      restartPolicy: Never
      {{- /* A quota of the scope NotTerminating, which the tasks may fill, does not count such a pod. */}}
      activeDeadlineSeconds: 1800
      terminationGracePeriodSeconds: 0
      containers:
        - name: upgrade
          image: {{ include "tf-distributed.image" (dict "root" $ "image" $image) | quote }}
          imagePullPolicy: {{ $image.pullPolicy }}
          command: [python3, /opt/chart/hooks, control.upgrade]
          args:
            {{- include "tf-distributed.upgrade.args" . | nindent 12 }}
          {{- include "tf-distributed.containerSettings" (dict "root" $ "resources" (include "tf-distributed.resources.small" . | fromYaml)) | nindent 10 }}
          volumeMounts:
            {{- include "tf-distributed.hooks.mounts" . | nindent 12 }}
      volumes:
        {{- include "tf-distributed.hooks.volumes" (dict "configMap" (print $name "-upgrade") "pod" "upgrade") | nindent 8 }}
{{- end }}
