{{- /* /data is laid out as a deployment's folder, which is how the command fills it. */}}
{{- $vulnd := dict "assess" (dict "data" "/data/vulnerabilities") }}
{{- $malxd := dict "malware" (dict "model" "/data/models/malware.model") }}
{{- range $name, $config := dict "vulnd" $vulnd "malxd" $malxd }}
{{- $values := get $.Values $name }}
{{- if $values.enabled }}
{{- $mounts := dict "tmp" (dict "path" "/tmp" "source" (dict "emptyDir" (dict "sizeLimit" "2Gi"))) }}
{{- with $values.dataClaim }}
{{- $_ := set $mounts "data" (dict "path" "/data" "readOnly" true "source" (dict "persistentVolumeClaim" (dict "claimName" . "readOnly" true))) }}
{{- end }}
{{- $workload := dict "root" $ "component" $name "values" $values "user" $name
  "prefix" (printf "FERRULE_%s" (upper $name)) "config" $config "mounts" $mounts }}
{{- if $values.pullModel }}
{{- if $values.dataClaim }}{{ fail "give malxd.pullModel or malxd.dataClaim, not both" }}{{ end }}
{{- $_ := set $mounts "data" (dict "path" "/data" "readOnly" true "source" (dict "emptyDir" dict)) }}
{{- $_ := set $workload "egress" (list (dict "ports" (list (dict "port" 443)))) }}
{{- $_ := set $workload "pod" (dict "initContainers" (list (dict "name" "model"
  "image" (include "ferrule.image" (dict "root" $ "target" "cli" "values" $.Values.backup))
  "args" (list "malware" "model" "pull" "--dir" "/data") "resources" $values.resources
  "securityContext" (include "ferrule.confinement" $ | fromYaml)
  "volumeMounts" (list (dict "name" "data" "mountPath" "/data"))))) }}
{{- end }}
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
