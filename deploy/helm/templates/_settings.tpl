{{/* The enabled services by name, each with the defaults filled in, as YAML. */}}
{{- define "draftgate.services" -}}
{{- $services := dict -}}
{{- range $name, $own := .Values.services -}}
  {{- $settings := deepCopy $.Values.defaults -}}
  {{- range $key, $value := $own }}{{ $_ := set $settings $key $value }}{{ end -}}
  {{- if dig "enabled" true $settings }}{{ $_ := set $services $name $settings }}{{ end -}}
{{- end -}}
{{- toYaml $services -}}
{{- end }}

{{/* A hook would run before a trial's servers exist. */}}
{{- define "draftgate.hasMigrationJob" -}}
{{- if and .Values.migration.enabled (not .Values.trial.enabled) }}true{{ end -}}
{{- end }}

{{/*
Takes (list $ COMPONENT). Gives what that component may know, as YAML: plain `values` and `secrets`
by variable, and `files` by their name under /secrets.
*/}}
{{- define "draftgate.access" -}}
{{- $root := first . }}{{ $component := last . -}}
{{- $nats := $root.Values.nats }}{{ $postgres := $root.Values.postgres -}}
{{- if $root.Values.trial.enabled -}}
  {{- $name := include "draftgate.name" $root -}}
  {{- $secret := printf "%s-trial" $name -}}
  {{- $nats = dict "url" (printf "nats://%s-nats:4222" $name) "streamReplicas" 1 "user" "services" "password" (dict "name" $secret "key" "nats-password") -}}
  {{- $postgres = dict "url" (printf "postgres://draftgate@%s-postgres:5432/draftgate" $name) "password" (dict "name" $secret "key" "postgres-password") -}}
{{- end -}}
{{- if ne (empty $nats.user) (empty $nats.password) }}{{ fail "set both nats.user and nats.password, or neither" }}{{ end -}}
{{- if ne (empty $nats.cert) (empty $nats.key) }}{{ fail "set both nats.cert and nats.key, or neither" }}{{ end -}}

{{- $values := dict "NATS_URL" $nats.url "DRAFTGATE_STREAM_REPLICAS" $nats.streamReplicas -}}
{{- $secrets := dict }}{{ $files := dict -}}
{{- if $nats.user -}}
  {{- $_ := set $values "NATS_USER" $nats.user -}}
  {{- $_ := set $secrets "NATS_PASSWORD" $nats.password -}}
{{- end -}}
{{- range $file := list "creds" "nkey" "ca" "cert" "key" -}}
  {{- with get $nats $file -}}
    {{- $_ := set $files (print "nats-" $file) . -}}
    {{- $_ := set $values (print "NATS_" (upper $file)) (print "/secrets/nats-" $file) -}}
  {{- end -}}
{{- end -}}

{{- if ne $component "intake" -}}
  {{- if $postgres.url -}}
    {{- $_ := set $values "DATABASE_URL" $postgres.url -}}
  {{- else -}}
    {{- $_ := set $secrets "DATABASE_URL" (required "set postgres.url or postgres.urlSecret" ($postgres.urlSecret | default nil)) -}}
  {{- end -}}
  {{- with $postgres.password }}{{ $_ := set $secrets "PGPASSWORD" . }}{{ end -}}
  {{- with $postgres.ca -}}
    {{- $_ := set $files "postgres-ca" . -}}
    {{- $_ := set $values "PGSSLROOTCERT" "/secrets/postgres-ca" -}}
    {{- $_ := set $values "PGSSLMODE" "verify-full" -}}
  {{- end -}}
{{- end -}}

{{- range $variable, $secret := $root.Values.secrets -}}
  {{- if has $component $secret.services -}}
    {{- $_ := set (ternary $files $secrets (dig "file" false $secret)) $variable $secret -}}
  {{- end -}}
{{- end -}}
{{- toYaml (dict "values" $values "secrets" $secrets "files" $files) -}}
{{- end }}
