{{- /* In a pod and an account of its own, because it may change any pod of the namespace, which no program must. */}}
{{- $name := include "tf-distributed.replacer" . }}
{{- if and $name (not .Values.run.suspend) }}
{{- $rests := include "tf-distributed.hasStatus" . }}
{{- $code := include "tf-distributed.hooks.data" (dict "root" $ "pods" (list "replacer")) }}
{{- /* Not the run's own labels, whose pods the NetworkPolicy admits. */}}
{{- $labels := dict "app.kubernetes.io/name" (print .Chart.Name "-replacer") "app.kubernetes.io/instance" .Release.Name }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "tf-distributed.labels" . | nindent 4 }}
{{ $code }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- /* Only a reporter starts one that has stopped itself at a run's end, so a run with none gets another. */}}
  name: {{ $name }}{{ if not $rests }}-steady{{ end }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "tf-distributed.labels" . | nindent 4 }}
    app.kubernetes.io/component: replacer
spec:
  selector:
    matchLabels:
      {{- toYaml $labels | nindent 6 }}
  template:
    metadata:
      {{- include "tf-distributed.podMetadata" (dict "root" $ "component" "replacer" "labels" $labels "annotations" (dict "checksum/code" (sha256sum $code))) | nindent 6 }}
    spec:
      {{- /* The workers' tolerations alone would let it be lost with the pods that it is to replace. */}}
      {{- $own := include "tf-distributed.helperPlacement" . | fromYaml }}
      {{- include "tf-distributed.podSettings" (dict "root" $ "own" (or $own.nodeSelector $own.affinity | empty | ternary dict $own) "account" $name) | nindent 6 }}
      containers:
        - name: replacer
          image: {{ include "tf-distributed.image" (dict "root" $ "image" .Values.hooks.image) | quote }}
          imagePullPolicy: {{ .Values.hooks.image.pullPolicy }}
          command: [python3, /opt/chart/hooks, control.replacer]
          args:
            - --selector=app.kubernetes.io/instance={{ .Release.Name }},app.kubernetes.io/name={{ .Chart.Name }},app.kubernetes.io/component in (chief,evaluator,leader,ps,status,worker)
            {{- if $rests }}
            - --deployment={{ $name }}
            {{- end }}
          {{- include "tf-distributed.containerSettings" (dict "root" $ "resources" (include "tf-distributed.resources.small" . | fromYaml)) | nindent 10 }}
          volumeMounts:
            {{- include "tf-distributed.hooks.mounts" . | nindent 12 }}
      volumes:
        {{- include "tf-distributed.hooks.volumes" (dict "configMap" $name "pod" "replacer") | nindent 8 }}
{{- end }}
