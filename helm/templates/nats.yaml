{{- define "ferrule.natsConfig" -}}
server_name: $POD_NAME
listen: 0.0.0.0:4222
http: 0.0.0.0:8222
max_payload: 8MB
jetstream {store_dir: "/var/lib/ferrule/nats", max_file_store: {{ .Values.nats.storage }}, sync_interval: always}
tls {cert_file: "/etc/ferrule/secrets/bus.pem", key_file: "/etc/ferrule/secrets/bus.key"}
# The bus's authority certifies nothing but these servers, so its word admits a peer.
cluster {
  name: ferrule
  listen: 0.0.0.0:6222
  advertise: $ROUTE_ADDRESS
  no_advertise: true
  tls {
    cert_file: "/etc/ferrule/secrets/bus.pem"
    key_file: "/etc/ferrule/secrets/bus.key"
    ca_file: "/etc/ferrule/secrets/bus-ca.pem"
  }
  routes: [
  {{- range include "ferrule.natsHosts" . | fromYamlArray }}
    "nats://{{ . }}:6222"
  {{- end }}
  ]
}
include "../secrets/users.conf"
{{ end }}

{{- define "ferrule.natsContainer" -}}
args: [--config, /etc/ferrule/config/nats.conf]
env:
  - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
  - {name: ROUTE_ADDRESS, value: '"$(POD_NAME).{{ .Release.Name }}-nats.{{ .Release.Namespace }}.svc:6222"'}
ports:
  - {name: clients, containerPort: 4222}
  - {name: routes, containerPort: 6222}
  - {name: monitor, containerPort: 8222}
# A rolling update waits until the restarted server has caught up with every stream.
startupProbe: {httpGet: {path: /healthz, port: monitor}, periodSeconds: 5, timeoutSeconds: 5, failureThreshold: 360}
readinessProbe: {httpGet: {path: "/healthz?js-server-only=true", port: monitor}, periodSeconds: 5, timeoutSeconds: 5}
livenessProbe: {httpGet: {path: "/healthz?js-enabled-only=true", port: monitor}, periodSeconds: 20, timeoutSeconds: 5}
{{- end }}

{{- if .Values.nats.enabled }}
{{- $peers := list (include "ferrule.peer" (dict "root" $ "component" "nats") | fromJson) }}
{{- $routes := list (dict "port" 6222) }}
{{- $release := dict "podSelector" (dict "matchLabels" (dict "app.kubernetes.io/name" "ferrule" "app.kubernetes.io/instance" .Release.Name)) }}
{{- $workload := dict "root" $ "component" "nats" "values" .Values.nats "replicas" 3 "watched" 8222
  "files" (dict "nats.conf" (include "ferrule.natsConfig" .))
  "container" (include "ferrule.natsContainer" . | fromYaml)
  "ingress" (list (dict "from" $peers "ports" $routes) (dict "from" (append .Values.networkPolicy.clients $release) "ports" (list (dict "port" 4222))))
  "egress" (list (dict "to" $peers "ports" $routes)) }}
{{- include "ferrule.workload" $workload }}
---
apiVersion: v1
kind: Service
{{ include "ferrule.metadata" $workload }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true # the servers must find each other to become ready
  selector:
    {{- include "ferrule.selector" $workload | nindent 4 }}
  ports:
    - {name: clients, port: 4222}
    - {name: routes, port: 6222}
    - {name: monitor, port: 8222}
{{- end }}
