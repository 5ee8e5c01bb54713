{{- /* files/monitoring/ is a generated copy of deploy/monitoring/. */}}
{{- if .Values.monitoring.enabled }}
  {{- range $path, $_ := .Files.Glob "files/monitoring/*.yaml" }}
    {{- $object := fromYaml ($.Files.Get $path) }}
    {{- $_ := set $object.metadata "namespace" $.Release.Namespace }}
    {{- with $.Values.monitoring.labels }}{{ $_ := set $object.metadata "labels" . }}{{ end }}
---
{{ toYaml $object }}
  {{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: hostplane-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels:
    grafana_dashboard: "1"
data:
  hostplane.json: {{ .Files.Get "files/monitoring/dashboard.json" | toJson }}
{{- end }}
