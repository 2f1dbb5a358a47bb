{{- if .Values.coapEdge.enabled }}
{{- /* Devices come over DTLS, with the login that members have at the bundled broker as its key. */}}
{{- $config := dict "state_folder" "/var/lib/ferrule/coap-edge" "listen" (list "coaps://0.0.0.0:5684")
  "logins" (list (dict "username" "member")) "brokers" (keys .Values.smqttBridge.instances | sortAlpha) }}
{{- include "ferrule.service" (dict "root" $ "component" "coap-edge" "values" .Values.coapEdge
  "user" "coap-edge" "prefix" "FERRULE_EDGE" "config" $config
  "secrets" (dict "FERRULE_EDGE_LOGINS_0_PASSWORD" "member-password")
  "ports" (list (dict "name" "coaps" "containerPort" 5684 "protocol" "UDP"))) }}
{{- end }}
