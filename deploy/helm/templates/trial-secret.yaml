{{- if .Values.trial.enabled }}
{{- $existing := lookup "v1" "Secret" .Release.Namespace (printf "%s-trial" (include "draftgate.name" .)) }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "draftgate.metadata" (list $ "trial") | nindent 2 }}
  annotations:
    # The volumes outlive the release, and Postgres keeps its first password.
    helm.sh/resource-policy: keep
data:
  {{- range $key := list "nats-password" "postgres-password" }}
  {{- /* NATS would read a leading digit as the start of a number. */}}
  {{ $key }}: {{ dig "data" $key (print "dg" (randAlphaNum 32) | b64enc) $existing }}
  {{- end }}
{{- end }}
