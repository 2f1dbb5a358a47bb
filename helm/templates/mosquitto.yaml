{{- define "ferrule.mosquittoConfig" -}}
allow_anonymous false
password_file /etc/ferrule/secrets/mosquitto.passwords
persistence true
persistence_location /var/lib/ferrule/
autosave_interval 60
# By default it drops all but 1,000 messages for a subscriber that is away.
max_queued_messages 1000000
max_queued_bytes 1000000000
max_inflight_messages 200
max_packet_size 600000
persistent_client_expiration 30d
set_tcp_nodelay true
log_dest stderr
listener 8883
certfile /etc/ferrule/secrets/broker.pem
keyfile /etc/ferrule/secrets/broker.key
{{ end }}

{{- if .Values.mosquitto.enabled }}
{{- $ports := list (dict "name" "mqtts" "containerPort" 8883 "protocol" "TCP") }}
{{- $probe := dict "tcpSocket" (dict "port" "mqtts") "periodSeconds" 20 "timeoutSeconds" 5 }}
{{- $bridges := list (include "ferrule.peer" (dict "root" $ "component" "smqtt-bridge") | fromJson) }}
{{- $workload := dict "root" $ "component" "mosquitto" "values" .Values.mosquitto "ports" $ports
  "files" (dict "mosquitto.conf" (include "ferrule.mosquittoConfig" .))
  "container" (dict "args" (list "-c" "/etc/ferrule/config/mosquitto.conf") "ports" $ports
    "startupProbe" (merge (dict "periodSeconds" 2 "failureThreshold" 300) $probe) "readinessProbe" $probe "livenessProbe" $probe)
  "ingress" (list (dict "from" $bridges "ports" (list (dict "port" 8883)))) }}
{{- include "ferrule.workload" $workload }}
{{- include "ferrule.deviceService" $workload }}
{{- end }}
