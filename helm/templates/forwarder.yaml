{{- if .Values.forwarder.enabled }}
{{- range $name, $destination := .Values.forwarder.destinations }}
{{- $workload := dict "root" $ "component" "forwarder" "name" (printf "forwarder-%s" $name) "values" $.Values.forwarder
  "user" "forwarder" "credential" "observer.json" "state" "/etc/ferrule/data"
  "secrets" (dict "FERRULE_BUS_PASSWORD" "bus-password")
  "container" (dict "args" (concat (list "--dir" "/etc/ferrule" "--name" $name) $destination.args))
  "egress" (ternary list (list dict) (hasKey $.Values.forwarder "egress")) }}
{{- with $destination.secret }}
{{- $_ := set $workload "mounts" (dict "destination" (dict "path" "/etc/ferrule/destination" "readOnly" true "source" (dict "secret" (dict "secretName" . "defaultMode" 288)))) }}
{{- end }}
{{- include "ferrule.workload" (set $workload "files" (dict "client.yaml" (include "ferrule.clientConfig" $workload))) }}
{{- end }}
{{- end }}
