{{- if .Values.anomalyd.enabled }}
{{- $workload := dict "root" $ "component" "anomalyd" "values" .Values.anomalyd
  "user" "anomalyd" "prefix" "FERRULE_ANOMALYD" "secrets" (dict "FERRULE_ANOMALYD_ANCHOR" "anchor")
  "config" (dict "identity" "../secrets/anomalyd.identity" "checkpoint_key" "../secrets/checkpoint.key" "plain" .Values.observe) }}
{{- include "ferrule.service" $workload }}
{{- if .Values.anomalyd.autoscaling.enabled }}
{{- /* Its consumers come and go with the partitions, so NATS has no one figure for KEDA to watch. */}}
{{- include "ferrule.scaledObject" (set $workload "trigger" (dict "type" "prometheus" "metadata" (dict
  "serverAddress" (required "anomalyd.autoscaling needs monitoring.prometheusUrl" .Values.monitoring.prometheusUrl)
  "query" (printf "sum(ferrule_anomalyd_backlog_batches{namespace=%q})" .Release.Namespace)
  "threshold" (toString .Values.anomalyd.autoscaling.target)))) }}
{{- end }}
{{- end }}
