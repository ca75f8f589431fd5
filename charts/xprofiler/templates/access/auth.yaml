{{- /* This file renders nothing. It refuses to put a viewer with no login outside the cluster. */}}
{{- $ways := list }}
{{- if .Values.ingress.enabled }}
{{- $ways = append $ways "ingress.enabled" }}
{{- end }}
{{- if .Values.httpRoute.enabled }}
{{- $ways = append $ways "httpRoute.enabled" }}
{{- end }}
{{- if ne .Values.service.type "ClusterIP" }}
{{- $ways = append $ways (print "service.type=" .Values.service.type) }}
{{- end }}
{{- if and $ways (not (or .Values.auth.secretName .Values.auth.external)) }}
{{- fail (printf "%s: the viewer has no login, so anyone who reaches it could read the profiles. Set auth.secretName to a Secret with an htpasswd file, or auth.external=true if something in front authenticates people." (join ", " $ways)) }}
{{- end }}
