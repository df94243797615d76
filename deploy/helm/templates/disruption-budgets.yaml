{{- range $name, $settings := include "draftgate.services" . | fromYaml }}
{{- if $settings.disruptionBudget }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "draftgate.metadata" (list $ $name) | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "draftgate.selector" (list $ $name) | nindent 6 }}
{{- end }}
{{- end }}
