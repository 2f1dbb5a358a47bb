{{- $args := list "status" "--dir" "/etc/ferrule" }}
{{- range $key, $service := dict "keyd" "keyd" "smqttBridge" "smqtt-bridge" "coapEdge" "coap-edge" "anomalyd" "anomalyd" "vulnd" "vulnd" "malxd" "malxd" }}
{{- if (get $.Values $key).enabled }}
{{- $args = concat $args (list "--service" $service) }}
{{- end }}
{{- end }}
{{- $workload := dict "root" $ "component" "test" "target" "cli" "values" .Values.backup
  "user" "admin" "credential" "admin.json" "secrets" (dict "FERRULE_BUS_PASSWORD" "bus-password")
  "pod" (dict "restartPolicy" "Never") "container" (dict "args" $args)
  "annotations" (dict "helm.sh/hook" "test" "helm.sh/hook-delete-policy" "before-hook-creation") }}
{{- $_ := set $workload "files" (dict "client.yaml" (include "ferrule.clientConfig" $workload)) }}
{{- include "ferrule.configMap" $workload }}
{{- include "ferrule.networkPolicy" $workload }}
---
{{ include "ferrule.pod" $workload | fromYaml | merge (dict "apiVersion" "v1" "kind" "Pod" "metadata" (dict "name" (include "ferrule.name" $workload))) | toYaml }}
