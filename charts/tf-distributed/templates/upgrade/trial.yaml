{{- /*
A small pod with the new tasks' image, Secrets and ConfigMaps, so that the kubelet itself says whether they could start.
It is a ReplicaSet's because Helm waits for a Job or a Pod, and must not wait for a slow pull. It mounts no claim, which
might tie that to the wrong zone.
It asks for no CPU and no memory, so that a full quota admits it and it can stand in for the hook. If a LimitRange or a
policy refuses that, the hook gives it the resources in the annotation.
*/}}
{{- if and (include "tf-distributed.hasUpgradeHook" .) .Release.IsUpgrade }}
{{- $name := include "tf-distributed.fullname" . }}
{{- $needs := include "tf-distributed.upgrade.needs" . | fromJson }}
{{- $small := include "tf-distributed.resources.small" . | fromYaml }}
{{- $nothing := dict "cpu" "0" "memory" "0" }}
apiVersion: apps/v1
kind: ReplicaSet
metadata:
  {{- include "tf-distributed.upgrade.metadata" . | nindent 2 }}
    tf-distributed/resources: {{ toJson $small | quote }}
spec:
  selector:
    matchLabels:
      tf-distributed/trial: {{ $name }}-upgrade
  template:
    metadata:
      {{- include "tf-distributed.podMetadata" (dict "root" $ "component" "trial" "labels" (dict "tf-distributed/trial" (print $name "-upgrade") "sidecar.istio.io/inject" "false")) | nindent 6 }}
    spec:
      {{- include "tf-distributed.podSettings" (dict "root" $ "own" (include "tf-distributed.helperPlacement" . | fromYaml) "isOfAnUpgrade" true "account" (print $name "-upgrade")) | nindent 6 }}
      terminationGracePeriodSeconds: 0
      containers:
        - name: trial
          image: {{ include "tf-distributed.taskImage.name" $ | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [python3, /opt/chart/hooks, control.upgrade_fallback]
          args:
            - --job={{ include "tf-distributed.upgrade.job" . }}
            {{- if $needs.hooksImage }}
            - --tasks-use-its-image
            {{- end }}
            {{- include "tf-distributed.upgrade.args" . | nindent 12 }}
          {{- /* Under other names, so that none has an effect. */}}
          {{- with $needs.env }}
          env:
            {{- range $i, $source := . }}
            - name: TRIAL_{{ $i }}
              valueFrom:
                {{- include "tf-distributed.yaml" $source | nindent 16 }}
            {{- end }}
          {{- end }}
          {{- with $needs.envFrom }}
          envFrom:
            {{- range . }}
            {{- list (merge (dict "prefix" "TRIAL_") .) | include "tf-distributed.yaml" | nindent 12 }}
            {{- end }}
          {{- end }}
          {{- include "tf-distributed.containerSettings" (dict "root" $ "resources" (dict "requests" $nothing "limits" $nothing | mergeOverwrite $small)) | nindent 10 }}
          volumeMounts:
            {{- include "tf-distributed.hooks.mounts" . | nindent 12 }}
            {{- range $i, $_ := $needs.volumes }}
            - name: trial-{{ $i }}
              mountPath: /opt/chart/trial/{{ $i }}
            {{- end }}
      volumes:
        {{- include "tf-distributed.hooks.volumes" (dict "configMap" (print $name "-upgrade") "pod" "upgrade") | nindent 8 }}
        {{- range $i, $source := $needs.volumes }}
        - name: trial-{{ $i }}
          {{- include "tf-distributed.yaml" $source | nindent 10 }}
        {{- end }}
{{- end }}
