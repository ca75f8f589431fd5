{{- $name := include "tf-distributed.fullname" . }}
# Gives each task a name.
apiVersion: v1
kind: Service
metadata:
  {{- include "tf-distributed.metadata" (list . $name) | nindent 2 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{- include "tf-distributed.selectorLabels" . | nindent 4 }}
  ports:
    - {name: grpc, port: {{ include "tf-distributed.roles.port" . }}}
