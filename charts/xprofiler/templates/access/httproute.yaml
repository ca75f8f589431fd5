{{- if .Values.httpRoute.enabled }}
{{- $name := include "xprofiler.fullname" . }}
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: {{ $name | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "xprofiler.labels" . | nindent 4 }}
  {{- with include "xprofiler.textMap" .Values.httpRoute.annotations }}
  annotations:
    {{- . | nindent 4 }}
  {{- end }}
{{- /* The API server fills defaults into these lists, and Argo CD takes any that are not rendered for drift. */}}
spec:
  parentRefs:
    {{- range .Values.httpRoute.parentRefs }}
    - {{ omit . "port" | mergeOverwrite (dict "group" "gateway.networking.k8s.io" "kind" "Gateway") | include "xprofiler.yaml" | indent 6 | trim }}
      {{- if hasKey . "port" }}
      port: {{ int .port }}
      {{- end }}
    {{- end }}
  {{- with .Values.httpRoute.hostnames }}
  hostnames:
    {{- range . }}
    - {{ trim . | lower | quote }}
    {{- end }}
  {{- end }}
  rules:
    - matches:
        - path:
            type: PathPrefix
            value: {{ include "xprofiler.pathPrefix" . | default "/" | quote }}
      backendRefs:
        - group: ""
          kind: Service
          name: {{ $name | quote }}
          port: {{ int .Values.service.port }}
          weight: 1
      {{- with int .Values.httpRoute.timeoutSeconds }}
      timeouts:
        request: {{ . }}s
      {{- end }}
{{- end }}
