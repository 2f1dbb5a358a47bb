{{- if .Values.backup.enabled }}
{{- $workload := dict }}
{{- include "ferrule.backupWorkload" (dict "root" $ "workload" $workload) }}
{{- include "ferrule.configMap" $workload }}
{{- include "ferrule.networkPolicy" $workload }}
---
apiVersion: v1
kind: PersistentVolumeClaim
{{ include "ferrule.metadata" $workload }}
  annotations: {helm.sh/resource-policy: keep}
spec:
  {{- include "ferrule.claim" $workload | nindent 2 }}
---
apiVersion: batch/v1
kind: CronJob
{{ include "ferrule.metadata" $workload }}
spec:
  schedule: {{ .Values.backup.schedule | quote }}
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 3
      activeDeadlineSeconds: 3600
      template:
        {{- include "ferrule.pod" $workload | nindent 8 }}
{{- if .Release.IsInstall }}
---
# The first backup, which also binds the volume, so that `helm install --wait` does not wait a day.
apiVersion: batch/v1
kind: Job
{{ include "ferrule.metadata" $workload }}
spec:
  backoffLimit: 10
  template:
    {{- include "ferrule.pod" $workload | nindent 4 }}
{{- end }}
{{- end }}
