{{/*
Most templates take a workload: a dict with
  root       the chart's context
  component  its name, which is also that of its Secret and, unless `target` is set, its image
  name       the resource's name after the release's; the component by default
  values     its section of the values
*/}}

{{- define "ferrule.name" -}}
{{ .root.Release.Name }}-{{ .name | default .component }}
{{- end }}

{{- define "ferrule.selector" -}}
app.kubernetes.io/instance: {{ .root.Release.Name | quote }}
app.kubernetes.io/component: {{ .component }}
{{- with .name }}
ferrule/workload: {{ . }}
{{- end }}
{{- end }}

{{- define "ferrule.labels" -}}
app.kubernetes.io/name: ferrule
{{ include "ferrule.selector" . }}
{{- end }}

{{- define "ferrule.metadata" -}}
metadata:
  name: {{ include "ferrule.name" . }}
  labels:
    {{- include "ferrule.labels" . | nindent 4 }}
    app.kubernetes.io/version: {{ .root.Chart.AppVersion }}
    app.kubernetes.io/managed-by: {{ .root.Release.Service }}
{{- end }}

{{- define "ferrule.image" -}}
{{- $own := .values.image | default dict }}
{{- $all := .root.Values.image }}
{{- $own.repository | default (printf "%s/ferrule/%s" $all.registry (.target | default .component)) }}
{{- if $own.digest }}@{{ $own.digest }}
{{- else }}:{{ $own.tag | default $all.tag | default .root.Chart.AppVersion }}
{{- end }}
{{- end }}

{{/* These take the chart's context. */}}

{{- define "ferrule.natsHosts" -}}
{{- range until 3 }}
- {{ $.Release.Name }}-nats-{{ . }}.{{ $.Release.Name }}-nats.{{ $.Release.Namespace }}.svc
{{- end }}
{{- end }}

{{- define "ferrule.busUrls" -}}
{{- if eq .Values.nats.enabled (gt (len .Values.bus.urls) 0) }}
{{- fail "give bus.urls with nats.enabled=false, or neither" }}
{{- end }}
{{- range .Values.bus.urls }}
- {{ . | quote }}
{{- else }}
{{- range include "ferrule.natsHosts" . | fromYamlArray }}
- tls://{{ . }}:4222
{{- end }}
{{- end }}
{{- end }}

{{- define "ferrule.brokerUrl" -}}
{{- if eq .Values.mosquitto.enabled (ne .Values.broker.url "") }}
{{- fail "give broker.url with mosquitto.enabled=false, or neither" }}
{{- end }}
{{- .Values.broker.url | default (printf "mqtts://%s-mosquitto.%s.svc:8883" .Release.Name .Release.Namespace) }}
{{- end }}

{{/* The port of a URL, or else its scheme's. */}}
{{- define "ferrule.port" -}}
{{- $usual := dict "mqtt" 1883 "mqtts" 8883 "tls" 4222 "nats" 4222 }}
{{- regexFind ":[0-9]+/?$" . | trimAll ":/" | default (get $usual (urlParse .).scheme) }}
{{- end }}
