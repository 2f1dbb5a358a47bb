{{- if .Values.keyd.enabled }}
{{- include "ferrule.service" (dict "root" $ "component" "keyd" "values" .Values.keyd
  "user" "keyd" "prefix" "FERRULE_KEYD" "config" (include "ferrule.keydConfig" . | fromYaml)) }}
{{- end }}
