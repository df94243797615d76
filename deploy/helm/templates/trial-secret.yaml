{{- if .Values.trial.enabled }}
{{- $existing := lookup "v1" "Secret" .Release.Namespace (printf "%s-trial" (include "draftgate.name" .)) }}
{{- /* The streams belong to an account, and would be left behind in the old one. */}}
{{- if and $existing (ne (hasKey $existing.data "consumer-password") (default false .Values.trial.consumer)) }}
{{- fail "trial.consumer cannot change while the trial's Secret and volumes exist; uninstall, and delete those first" }}
{{- end }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "draftgate.metadata" (list $ "trial") | nindent 2 }}
  annotations:
    # The volumes outlive the release, and Postgres keeps its first password.
    helm.sh/resource-policy: keep
data:
  {{- $keys := list "nats-password" "postgres-password" }}
  {{- if .Values.trial.consumer }}{{ $keys = append $keys "consumer-password" }}{{ end }}
  {{- range $key := $keys }}
  {{- /* NATS would read a leading digit as the start of a number. */}}
  {{ $key }}: {{ dig "data" $key (print "dg" (randAlphaNum 32) | b64enc) $existing }}
  {{- end }}
{{- end }}
