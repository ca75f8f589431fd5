{{- if .Values.podDisruptionBudget.enabled }}
{{- range list "viewer" (include "xprofiler.gateway.front" .) | uniq }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "xprofiler.metadata" (list $ (printf "-%s" .) .) | nindent 2 }}
spec:
  {{- /* Not minAvailable, with which a single replica would block every drain. */}}
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "xprofiler.componentLabels" (list $ .) | nindent 6 }}
{{- end }}
{{- end }}
