{{- /*
A small pod with the tasks' account, images and variables, which tries what is new in their set-up. The upgrade hook
completes the Secret and then starts it. As in trial.yaml, it mounts no claim: an empty folder stands for each. Only for
setup.requirements does the hook give it the run's own storage, which holds a sent folder and takes the new environment.
*/}}
{{- if and (include "tf-distributed.hasUpgradeHook" .) .Release.IsUpgrade }}
{{- $name := include "tf-distributed.fullname" . }}
{{- $trial := print $name "-setup-trial" }}
{{- $metadata := set (include "tf-distributed.upgrade.metadata" . | fromYaml) "name" $trial }}
{{- $task := include "tf-distributed.upgrade.task" . | fromJson }}
apiVersion: v1
kind: Secret
metadata:
  {{- toYaml $metadata | nindent 2 }}
data:
  checks.json: {{ include "tf-distributed.upgrade.checks" . | b64enc }}
---
apiVersion: apps/v1
kind: ReplicaSet
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  replicas: 0
  selector:
    matchLabels:
      tf-distributed/trial: {{ $trial }}
  template:
    metadata:
      {{- include "tf-distributed.podMetadata" (dict "root" $ "component" "setup-trial" "labels" (dict "tf-distributed/trial" $trial "sidecar.istio.io/inject" "false")) | nindent 6 }}
    spec:
      {{- /* Placed as the chart's own pods are, which follow no affinity between tasks. */}}
      {{- $pod := include "tf-distributed.podSettings" (dict "root" $ "own" (include "tf-distributed.helperPlacement" . | fromYaml) "isOfAnUpgrade" true "account" (include "tf-distributed.serviceAccountName" .)) | fromYaml }}
      {{- set $pod "automountServiceAccountToken" false | include "tf-distributed.yaml" | nindent 6 }}
      terminationGracePeriodSeconds: 0
      {{- if or $task.setup $task.packages }}
      initContainers:
        {{- with $task.setup }}
        {{- include "tf-distributed.upgrade.container" (dict "root" $ "of" . "args" (list "setup.try_sources")) | nindent 8 }}
        {{- end }}
        {{- with $task.packages }}
        {{- include "tf-distributed.upgrade.container" (dict "root" $ "of" . "args" (list "install.try_program" "packages")) | nindent 8 }}
        {{- end }}
      {{- end }}
      containers:
        {{- include "tf-distributed.upgrade.container" (dict "root" $ "of" $task.tensorflow "args" (list "install.try_program" "command")) | nindent 8 }}
      volumes:
        - name: hooks
          projected:
            sources:
              - configMap:
                  name: {{ $name }}-upgrade
                  items:
                    - key: __main__.py
                      path: __main__.py
              - secret:
                  name: {{ $trial }}
                  items:
                    {{- range compact (list "due.json" "task.tar.bz2" (and .Values.code "code.b64") (and .Values.script "script.py")) }}
                    - key: {{ . }}
                      path: {{ . }}
                    {{- end }}
        {{- range $task.volumes }}
        {{- if include "tf-distributed.upgrade.isSeen" . }}
        {{- list . | include "tf-distributed.yaml" | nindent 8 }}
        {{- else if not (has .name (list "hooks" "gate")) }}
        - name: {{ quote .name }}
          emptyDir: {}
        {{- end }}
        {{- end }}
{{- end }}
