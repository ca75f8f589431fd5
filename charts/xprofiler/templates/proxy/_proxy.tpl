{{/* "true" if the agent reaches the Service through relay.yaml. Usage: include "xprofiler.proxy.hasRelay" . */}}
{{- define "xprofiler.proxy.hasRelay" -}}
{{- if and .Values.proxy.enabled .Values.proxy.hostNetwork .Values.networkPolicy.enabled }}true{{ end }}
{{- end }}

{{/* What the proxy's pod calls. Usage: include "xprofiler.proxy.host" . */}}
{{- define "xprofiler.proxy.host" -}}
{{- if include "xprofiler.proxy.hasRelay" . }}
  {{- include "xprofiler.fullname" . }}-relay.{{ .Release.Namespace }}.svc:8080
{{- else }}
  {{- include "xprofiler.access.host" . }}
{{- end }}
{{- end }}

{{/* Of the agent and of its relay. Usage: include "xprofiler.proxy.affinity" . */}}
{{- define "xprofiler.proxy.affinity" -}}
{{- if include "xprofiler.proxy.hasRelay" . }}
{{- /* The first of the two matches its own term, and so may go anywhere. The other follows it. */}}
podAffinity:
  requiredDuringSchedulingIgnoredDuringExecution:
    - topologyKey: kubernetes.io/hostname
      labelSelector:
        matchLabels:
          {{- include "xprofiler.selectorLabels" . | nindent 10 }}
        matchExpressions:
          - key: app.kubernetes.io/component
            operator: In
            values: [proxy, relay]
{{- end }}
{{- if eq .Values.proxy.endpoint "request-endpoint" }}
# Two agents on one node can be given one id. Within a namespace the register hook would see that and refuse, so
# apart is only preferred. It cannot look into other namespaces, so there apart is required.
podAntiAffinity:
  requiredDuringSchedulingIgnoredDuringExecution:
    - topologyKey: kubernetes.io/hostname
      labelSelector:
        matchLabels:
          xprofiler/proxy-endpoint: request-endpoint
      namespaceSelector:
        matchExpressions:
          {{- /* The scheduler also tries this selector on no labels at all, which NotIn alone would match. */}}
          - key: kubernetes.io/metadata.name
            operator: Exists
          - key: kubernetes.io/metadata.name
            operator: NotIn
            values: [{{ .Release.Namespace | quote }}]
  preferredDuringSchedulingIgnoredDuringExecution:
    - weight: 100
      podAffinityTerm:
        topologyKey: kubernetes.io/hostname
        labelSelector:
          matchLabels:
            xprofiler/proxy-endpoint: request-endpoint
{{- end }}
{{- end }}
