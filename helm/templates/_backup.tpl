{{/* Fills in the dict `workload` for the pods that make and restore backups. */}}
{{- define "ferrule.backupWorkload" }}
{{- $workload := .workload }}
{{- with .root }}
{{- $name := printf "%s-backup" .Release.Name }}
{{- $keyd := dict "root" . "values" .Values.keyd "user" "keyd" "config" (include "ferrule.keydConfig" . | fromYaml) }}
{{- $backups := dict "path" "/backups" "source" (dict "persistentVolumeClaim" (dict "claimName" $name)) }}
{{- $_ := merge $workload (dict "component" "backup" "target" "cli" "values" .Values.backup
  "user" "admin" "credential" "admin.json" "pod" (dict "restartPolicy" "Never")
  "secrets" (dict "FERRULE_BUS_PASSWORD" "bus-password" "FERRULE_KEYD_BUS_PASSWORD" "keyd-bus-password" "FERRULE_PASSPHRASE" "passphrase")
  "mounts" (dict "backups" $backups)
  "container" (dict "args" (list "backup" "--dir" "/etc/ferrule" "--out" "/backups" "--keep" (toString .Values.backup.keep)))) }}
{{- $_ := set $workload "root" . }}
{{- $_ := set $workload "files" (dict "client.yaml" (include "ferrule.clientConfig" $workload) "keyd.yaml" (include "ferrule.serviceConfig" $keyd)) }}
{{- end }}
{{- end }}
