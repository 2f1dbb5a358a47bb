{{- if .Values.smqttBridge.enabled }}
{{- range $instance, $overlay := .Values.smqttBridge.instances }}
{{- $broker := dict "name" $instance "url" (include "ferrule.brokerUrl" $) "plain" $.Values.observe }}
{{- if or $.Values.mosquitto.enabled $.Values.broker.privateAuthority }}
{{- $_ := set $broker "ca_file" "../secrets/broker-ca.pem" }}
{{- end }}
{{- /* Each broker that is listed is laid over that one. Only that one's URL gets its login. */}}
{{- $brokers := list }}
{{- $secrets := dict }}
{{- $egress := list }}
{{- range $index, $listed := $overlay.brokers | default $.Values.smqttBridge.config.brokers | default (list dict) }}
{{- $usual := eq ($listed.url | default $broker.url) $broker.url }}
{{- $whole := merge (deepCopy $listed) (ternary $broker (omit $broker "ca_file") $usual) }}
{{- $brokers = append $brokers $whole }}
{{- if $usual }}
{{- $_ := set $secrets (printf "FERRULE_BRIDGE_BROKERS_%d_USERNAME" $index) "broker-username?" }}
{{- $_ := set $secrets (printf "FERRULE_BRIDGE_BROKERS_%d_PASSWORD" $index) "broker-password?" }}
{{- end }}
{{- $rule := dict "ports" (list (dict "port" (include "ferrule.port" $whole.url | int))) }}
{{- if and $usual $.Values.mosquitto.enabled }}
{{- $_ := set $rule "to" (list (include "ferrule.peer" (dict "root" $ "component" "mosquitto") | fromJson)) }}
{{- end }}
{{- $egress = append $egress $rule }}
{{- end }}
{{- $config := dict "state_folder" "/var/lib/ferrule/bridge" }}
{{- $ports := list }}
{{- with $.Values.smqttBridge.mqttSn }}
{{- if .enabled }}
{{- $gateway := dict "name" $instance "listen" "0.0.0.0:1883" "broker" (pick $broker "url" "ca_file") }}
{{- $_ := set $config "gateways" (list (merge $gateway (omit . "enabled"))) }}
{{- $_ := set $secrets "FERRULE_BRIDGE_GATEWAYS_0_BROKER_USERNAME" "gateway-username?" }}
{{- $_ := set $secrets "FERRULE_BRIDGE_GATEWAYS_0_BROKER_PASSWORD" "gateway-password?" }}
{{- $ports = list (dict "name" "mqtt-sn" "containerPort" 1883 "protocol" "UDP") }}
{{- end }}
{{- end }}
{{- include "ferrule.service" (dict "root" $ "component" "smqtt-bridge" "values" $.Values.smqttBridge
  "name" (printf "smqtt-bridge-%s" $instance) "user" "bridge" "prefix" "FERRULE_BRIDGE"
  "config" $config "ports" $ports "overlay" (set (deepCopy $overlay) "brokers" $brokers)
  "secrets" $secrets "egress" $egress) }}
{{- end }}
{{- end }}
