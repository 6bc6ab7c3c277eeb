{{- if include "lakegate.has.exporter" . }}
{{- $part := dict "root" . "part" "exporter" }}
{{ include "lakegate.configMap" $part }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "lakegate.metadata" $part | nindent 2 }}
spec:
  publishNotReadyAddresses: true
  selector:
    {{- include "lakegate.selector" $part | nindent 4 }}
  ports:
    - {name: metrics, port: {{ .Values.metrics.port }}, targetPort: metrics}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "lakegate.metadata" $part | nindent 2 }}
spec:
  {{- toYaml (include "lakegate.claim" .Values.exporter.storage | fromYamlArray | first).spec | nindent 2 }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "lakegate.metadata" $part | nindent 2 }}
spec:
  replicas: 1
  # Two exporters are safe, but would send each file twice.
  strategy: {type: Recreate}
  selector:
    matchLabels:
      {{- include "lakegate.selector" $part | nindent 6 }}
  template:
    {{- include "lakegate.pod" $part | nindent 4 }}
{{- end }}
