{{- with .Values.backup.restore }}
{{- if $.Release.IsUpgrade }}
{{- fail "backup.restore is for `helm template`: in a release, a rollback would restore again" }}
{{- end }}
{{- $workload := dict }}
{{- include "ferrule.backupWorkload" (dict "root" $ "workload" $workload) }}
{{- /* It leaves its order on the first keyd's volume, beside the journal, so it runs on that node. */}}
{{- $first := printf "%s-keyd-0" $.Release.Name }}
{{- $beside := dict "topologyKey" "kubernetes.io/hostname" "labelSelector" (dict "matchLabels" (dict "statefulset.kubernetes.io/pod-name" $first)) }}
{{- $_ := set $workload.pod "affinity" (dict "podAffinity" (dict "requiredDuringSchedulingIgnoredDuringExecution" (list $beside))) }}
{{- $_ := set $workload.mounts "state" (dict "path" "/var/lib/ferrule" "source" (dict "persistentVolumeClaim" (dict "claimName" (printf "state-%s" $first)))) }}
{{- $_ := set $workload.container "args" (list "restore" "--dir" "/etc/ferrule" (printf "/backups/%s" .)) }}
apiVersion: batch/v1
kind: Job
metadata:
  generateName: {{ $.Release.Name }}-restore-
  namespace: {{ $.Release.Namespace }}
spec:
  backoffLimit: 0
  template:
    {{- include "ferrule.pod" $workload | nindent 4 }}
{{- end }}
