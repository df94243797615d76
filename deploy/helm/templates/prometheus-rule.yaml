{{- if .Values.prometheusRule.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "draftgate.metadata" (list $ "alerts") | nindent 2 }}
    {{- with .Values.prometheusRule.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  {{- /* Each release watches only its own namespace. */}}
  {{- $own := printf "job=\"draftgate\", namespace=%q" .Release.Namespace }}
  {{- .Files.Get "files/alerts.yaml" | replace "job=\"draftgate\"" $own | nindent 2 }}
{{- end }}
