{{/* Short enough for the longest suffix, and for a StatefulSet's revision label. */}}
{{- define "draftgate.name" -}}
{{- $name := ternary .Release.Name (printf "%s-draftgate" .Release.Name) (contains "draftgate" .Release.Name) -}}
{{- if gt (len $name) 40 -}}
{{- printf "%s-%s" (trunc 31 $name) (sha256sum $name | trunc 8) -}}
{{- else -}}
{{- $name -}}
{{- end -}}
{{- end }}

{{- define "draftgate.release" -}}
app.kubernetes.io/name: draftgate
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Takes (list $ COMPONENT), as does the next. */}}
{{- define "draftgate.selector" -}}
{{ include "draftgate.release" (first .) }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "draftgate.metadata" -}}
{{- $root := first . -}}
name: {{ include "draftgate.name" $root }}-{{ last . }}
namespace: {{ $root.Release.Namespace | quote }}
labels:
  {{- include "draftgate.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ $root.Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ $root.Release.Service }}
  helm.sh/chart: {{ printf "%s-%s" $root.Chart.Name $root.Chart.Version | replace "+" "_" }}
{{- end }}
