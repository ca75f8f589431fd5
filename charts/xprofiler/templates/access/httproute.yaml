{{- with .Values.httpRoute }}
{{- if .enabled }}
{{- $name := include "xprofiler.fullname" $ }}
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: {{ $name | quote }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "xprofiler.labels" $ | nindent 4 }}
  annotations:
    {{- include "xprofiler.values.textMap" (list "httpRoute.annotations" .annotations) | nindent 4 }}
spec:
  parentRefs:
    {{- range .parentRefs | default (list dict) }}
    {{- if not (and (kindIs "map" .) .name (empty (omit . "group" "kind" "namespace" "name" "sectionName" "port"))) }}
    {{- fail "httpRoute.parentRefs: name the Gateways to attach to, as [{name: my-gateway, sectionName: https}]." }}
    {{- end }}
    - {{ merge (ternary (dict "port" (int .port)) dict (hasKey . "port")) . | toJson }}
    {{- end }}
  {{- with .hostnames }}
  hostnames:
    {{- range . }}
    - {{ include "xprofiler.access.hostname" (list "httpRoute.hostnames" .) | quote }}
    {{- end }}
  {{- end }}
  rules:
    - matches:
        - path: {type: PathPrefix, value: {{ include "xprofiler.pathPrefix" $ | default "/" | quote }}}
      backendRefs:
        - {name: {{ $name | quote }}, port: {{ int $.Values.service.port }}}
      {{- with int .timeoutSeconds }}
      timeouts: {request: {{ . }}s}
      {{- end }}
{{- end }}
{{- end }}
