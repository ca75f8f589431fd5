{{- /* Only a template for `kubectl create job --from`: an idle pod with /shared, in which `kubectl exec` runs tar. */}}
{{- if and (include "tf-distributed.isRun" .) .Values.storage.enabled }}
{{- /* A hostPath is on the leader's kind of node. A claim may be attached to the tasks' node, but they may have gone. */}}
{{- $own := ternary (get .Values (include "tf-distributed.firstRole" .)) (include "tf-distributed.helperPlacement" . | fromYaml) (not (empty .Values.storage.hostPath)) }}
{{- $pod := include "tf-distributed.podSettings" (dict "root" $ "own" $own "account" (include "tf-distributed.serviceAccountName" .)) | fromYaml }}
apiVersion: batch/v1
kind: CronJob
metadata:
  name: {{ include "tf-distributed.fullname" . }}-copy
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "tf-distributed.labels" . | nindent 4 }}
    app.kubernetes.io/component: copy
spec:
  suspend: true
  schedule: "@yearly"
  jobTemplate:
    metadata:
      labels:
        {{- include "tf-distributed.selectorLabels" . | nindent 8 }}
        app.kubernetes.io/component: copy
    spec:
      backoffLimit: 0
      activeDeadlineSeconds: 86400
      ttlSecondsAfterFinished: 0
      template:
        metadata:
          {{- include "tf-distributed.podMetadata" (dict "root" $ "component" "copy" "labels" (dict "sidecar.istio.io/inject" "false")) | nindent 10 }}
        spec:
          {{- omit $pod "affinity" "automountServiceAccountToken" | include "tf-distributed.yaml" | nindent 10 }}
          automountServiceAccountToken: false
          affinity:
            {{- with $pod.affinity }}
            {{- include "tf-distributed.yaml" . | nindent 12 }}
            {{- end }}
            podAffinity:
              {{- include "tf-distributed.beside" (dict "root" $ "component" (include "tf-distributed.leader" .)) | nindent 14 }}
          restartPolicy: Never
          terminationGracePeriodSeconds: 1
          containers:
            - name: copy
              image: {{ include "tf-distributed.taskImage.name" $ | quote }}
              imagePullPolicy: {{ .Values.image.pullPolicy }}
              {{- /* It ends once it has been the only process at two looks in a row, so an interrupted copy leaves nothing. */}}
              command:
                - python3
                - -c
                - |
                  import glob, time
                  idle = 0
                  while idle < 2:
                      time.sleep(60)
                      idle = idle + 1 if len(glob.glob("/proc/[0-9]*")) == 1 else 0
              workingDir: /shared
              {{- include "tf-distributed.containerSettings" (dict "root" $ "resources" (include "tf-distributed.resources.small" . | fromYaml)) | nindent 14 }}
              volumeMounts:
                - name: shared
                  mountPath: /shared
                  readOnly: true
          volumes:
            - name: shared
              {{- include "tf-distributed.storage.shared" . | nindent 14 }}
{{- end }}
