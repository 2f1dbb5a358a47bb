{{- range $name, $config := dict "vulnd" dict "malxd" dict }}
{{- $values := get $.Values $name }}
{{- if $values.enabled }}
{{- $mounts := dict "tmp" (dict "path" "/tmp" "source" (dict "emptyDir" (dict "sizeLimit" "2Gi"))) }}
{{- with $values.dataClaim }}
{{- $_ := set $mounts "data" (dict "path" "/data" "readOnly" true "source" (dict "persistentVolumeClaim" (dict "claimName" . "readOnly" true))) }}
{{- end }}
{{- $workload := dict "root" $ "component" $name "values" $values "user" $name
  "prefix" (printf "FERRULE_%s" (upper $name)) "config" $config "mounts" $mounts }}
{{- include "ferrule.service" $workload }}
{{- if $values.autoscaling.enabled }}
{{- $monitor := ternary (printf "%s-nats.%s.svc:8222" $.Release.Name $.Release.Namespace) $.Values.monitoring.natsEndpoint $.Values.nats.enabled }}
{{- include "ferrule.scaledObject" (set $workload "trigger" (dict "type" "nats-jetstream" "metadata" (dict
  "natsServerMonitoringEndpoint" (required "autoscaling on your own NATS needs monitoring.natsEndpoint" $monitor)
  "account" "$G" "stream" (printf "FERRULE_JOBS_%s" (upper $name)) "consumer" "workers"
  "lagThreshold" (toString $values.autoscaling.target)))) }}
{{- end }}
{{- end }}
{{- end }}
