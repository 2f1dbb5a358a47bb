{{/* The "bus" section for a workload's `user`. Its password comes from the environment. */}}
{{- define "ferrule.bus" -}}
url: {{ include "ferrule.busUrls" .root | fromYamlArray | toJson }}
username: {{ .user }}
ca_file: {{ if .root.Values.bus.caSecret }}../bus/ca.crt{{ else }}../secrets/bus-ca.pem{{ end }}
replicas: {{ .root.Values.bus.replicas }}
{{- end }}

{{/* A service's file: what all share, then the workload's `config`, then the user's. */}}
{{- define "ferrule.serviceConfig" -}}
{{- $shared := dict "bus" (include "ferrule.bus" . | fromYaml) "http" (dict "listen" "0.0.0.0:9100") }}
{{- $given := mergeOverwrite (deepCopy .values.config) (deepCopy (.overlay | default dict)) }}
{{- mergeOverwrite $shared (.config | default dict) $given | toPrettyJson }}
{{- end }}

{{/* The file of the `ferrule` command, for a workload's `user` and `credential`. */}}
{{- define "ferrule.clientConfig" -}}
bus:
  {{- include "ferrule.bus" . | nindent 2 }}
broker: {url: {{ include "ferrule.brokerUrl" .root | quote }}}
administrator: ../secrets/{{ .credential }}
{{- end }}

{{- define "ferrule.keydConfig" -}}
keyring: ../secrets/keyring.json
first_member: ../secrets/anomalyd.enrolment
journal: /var/lib/ferrule/revocations.journal
restore_order: /var/lib/ferrule/restore.order
{{- end }}

{{- define "ferrule.configMap" }}
---
apiVersion: v1
kind: ConfigMap
{{ include "ferrule.metadata" . }}
data:
  {{- toYaml .files | nindent 2 }}
{{- end }}
