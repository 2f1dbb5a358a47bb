{{/*
Nothing comes in but devices on a workload's `ports`, monitoring on its `watched` port, and its own
`ingress`. Nothing goes out but DNS, the bus if it has a `user`, and the `egress` of the workload and
of its values.
*/}}
{{- define "ferrule.networkPolicy" }}
{{- $policy := .root.Values.networkPolicy }}
{{- if $policy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "ferrule.metadata" . }}
spec:
  podSelector:
    matchLabels:
      {{- include "ferrule.selector" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    {{- if and .watched $policy.monitoring }}
    - {from: {{ toJson $policy.monitoring }}, ports: [{port: {{ .watched }}}]}
    {{- end }}
    {{- if and .ports $policy.devices }}
    - from: {{ toJson $policy.devices }}
      ports:
        {{- range .ports }}
        - {port: {{ .containerPort }}, protocol: {{ .protocol }}}
        {{- end }}
    {{- end }}
    {{- range .ingress }}
    - {{ toJson . }}
    {{- end }}
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    {{- if .user }}
    {{- range .root.Values.bus.urls }}
    - ports: [{port: {{ include "ferrule.port" . }}}]
    {{- else }}
    - {to: [{{ include "ferrule.peer" (dict "root" .root "component" "nats") }}], ports: [{port: 4222}]}
    {{- end }}
    {{- end }}
    {{- range concat (.egress | default list) (.values.egress | default list) }}
    - {{ toJson . }}
    {{- end }}
{{- end }}
{{- end }}

{{- define "ferrule.peer" -}}
{{ dict "podSelector" (dict "matchLabels" (include "ferrule.selector" . | fromYaml)) | toJson }}
{{- end }}
