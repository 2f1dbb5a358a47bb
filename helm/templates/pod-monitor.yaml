{{- if .Values.monitoring.podMonitor }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
{{ include "ferrule.metadata" (dict "root" $ "component" "services") }}
spec:
  jobLabel: app.kubernetes.io/component
  selector:
    matchLabels: {app.kubernetes.io/name: ferrule, app.kubernetes.io/instance: {{ .Release.Name | quote }}}
  podMetricsEndpoints:
    - port: metrics
{{- end }}
