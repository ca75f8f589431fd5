# Gives each task a name.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "tf-distributed.fullname" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "tf-distributed.labels" . | nindent 4 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{- include "tf-distributed.selectorLabels" . | nindent 4 }}
  ports:
    - name: grpc
      port: {{ include "tf-distributed.port" . }}
