{{/*
A component that keeps running, with its ConfigMap, disruption budget and NetworkPolicy. If its values
have `storage` it is a StatefulSet, with that at `state` or /var/lib/ferrule.
*/}}
{{- define "ferrule.workload" }}
{{- $replicas := ternary .values.replicas (.replicas | default 1) (hasKey .values "replicas") | int }}
{{- $scaled := (.values.autoscaling | default dict).enabled }}
{{- if .values.storage }}
{{- $_ := set . "mounts" (merge (dict "state" (dict "path" (.state | default "/var/lib/ferrule"))) (.mounts | default dict)) }}
{{- end }}
{{- include "ferrule.configMap" . }}
---
apiVersion: apps/v1
kind: {{ if .values.storage }}StatefulSet{{ else }}Deployment{{ end }}
{{ include "ferrule.metadata" . }}
spec:
  {{- if not $scaled }}
  replicas: {{ $replicas }}
  {{- end }}
  selector:
    matchLabels:
      {{- include "ferrule.selector" . | nindent 6 }}
  template:
    {{- include "ferrule.pod" . | nindent 4 }}
  {{- if .values.storage }}
  serviceName: {{ include "ferrule.name" . }}
  podManagementPolicy: Parallel
  volumeClaimTemplates:
    - metadata: {name: state}
      spec:
        {{- include "ferrule.claim" . | nindent 8 }}
  {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "ferrule.metadata" . }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "ferrule.selector" . | nindent 6 }}
{{- include "ferrule.networkPolicy" . }}
{{- end }}

{{/*
One of the six services. It has a `user` on the bus, a `prefix` for its variables, and perhaps
`config`, `overlay`, `secrets`, and `ports` for devices.
*/}}
{{- define "ferrule.service" }}
{{- $file := printf "%s.yaml" .component }}
{{- $_ := set . "files" (dict $file (include "ferrule.serviceConfig" .)) }}
{{- $_ := set . "secrets" (merge (dict (printf "%s_BUS_PASSWORD" .prefix) "bus-password") (.secrets | default dict)) }}
{{- $_ := set . "annotations" (dict "prometheus.io/scrape" "true" "prometheus.io/port" "9100") }}
{{- $_ := set . "watched" 9100 }}
{{- $_ := set . "container" (dict
  "args" (list "--config" (printf "/etc/ferrule/config/%s" $file))
  "ports" (concat (list (dict "name" "metrics" "containerPort" 9100)) (.ports | default list))
  "readinessProbe" (dict "httpGet" (dict "path" "/readyz" "port" "metrics") "periodSeconds" 5)
  "livenessProbe" (dict "httpGet" (dict "path" "/healthz" "port" "metrics") "periodSeconds" 20 "timeoutSeconds" 5)) }}
{{- include "ferrule.workload" . }}
{{- include "ferrule.deviceService" . }}
{{- end }}

{{/* A datagram's sender must keep to one replica, which holds its session. */}}
{{- define "ferrule.deviceService" }}
{{- if .ports }}
---
apiVersion: v1
kind: Service
{{ include "ferrule.metadata" . }}
{{- with .values.service.annotations }}
  annotations: {{ toJson . }}
{{- end }}
spec:
  type: {{ .values.service.type }}
  {{- if ne .values.service.type "ClusterIP" }}
  externalTrafficPolicy: Local
  {{- end }}
  sessionAffinity: ClientIP
  sessionAffinityConfig: {clientIP: {timeoutSeconds: 86400}}
  selector:
    {{- include "ferrule.selector" . | nindent 4 }}
  ports:
    {{- range .ports }}
    - {name: {{ .name }}, port: {{ .containerPort }}, protocol: {{ .protocol }}}
    {{- end }}
{{- end }}
{{- end }}

{{/* KEDA scales the workload by its `trigger`. */}}
{{- define "ferrule.scaledObject" }}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
{{ include "ferrule.metadata" . }}
spec:
  scaleTargetRef: {name: {{ include "ferrule.name" . }}}
  minReplicaCount: {{ .values.autoscaling.min }}
  maxReplicaCount: {{ .values.autoscaling.max }}
  triggers:
    - {{ toJson .trigger }}
{{- end }}
