{{- if .Values.networkPolicy.enabled }}
{{- range $name, $settings := include "draftgate.services" . | fromYaml }}
{{- /* A rule with no peers would let everyone in, so it is left out. */}}
{{- $rules := list }}
{{- with get $.Values.networkPolicy (print $name "From") }}
{{- $rules = append $rules (dict "from" . "ports" (list (dict "port" "http"))) }}
{{- end }}
{{- with $.Values.networkPolicy.metricsFrom }}
{{- $rules = append $rules (dict "from" . "ports" (list (dict "port" "metrics"))) }}
{{- end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "draftgate.metadata" (list $ $name) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "draftgate.selector" (list $ $name) | nindent 6 }}
  policyTypes: [Ingress{{ if $settings.egress }}, Egress{{ end }}]
  ingress:
    {{- toYaml $rules | nindent 4 }}
  {{- with $settings.egress }}
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
{{- if .Values.trial.enabled }}
{{- range $name := list "nats" "postgres" }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "draftgate.metadata" (list $ $name) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "draftgate.selector" (list $ $name) | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: {{ $name }}}]
      from:
        - podSelector:
            matchLabels:
              {{- include "draftgate.release" $ | nindent 14 }}
        {{- with and (eq $name "nats") $.Values.networkPolicy.consumerFrom }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- end }}
{{- end }}
{{- end }}
