apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "draftgate.metadata" (list $ "config") | nindent 2 }}
data:
  {{- toYaml (dict "draftgate.toml" .Values.config) | nindent 2 }}
