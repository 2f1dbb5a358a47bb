{{/*
A pod's template. Every pod has its ConfigMap at /etc/ferrule/config and its Secret at
/etc/ferrule/secrets. If the operator has made a Secret NAME-settings, its keys are variables, and
files in /etc/ferrule/settings. The workload also gives
  files      the ConfigMap's content
  container  args, ports, probes and env
  secrets    variables, each with the key of the Secret that it comes from
  mounts     further volumes by name, each with a `path`, a `source` unless it is claimed, and
             perhaps `readOnly`
  pod        anything more for the pod's spec
*/}}
{{- define "ferrule.pod" -}}
{{- $secret := printf "%s-%s" .root.Release.Name .component }}
{{- $settings := printf "%s-settings" (include "ferrule.name" .) }}
{{- $mounts := merge (deepCopy (.mounts | default dict)) (dict
  "settings" (dict "path" "/etc/ferrule/settings" "readOnly" true "source" (dict "secret" (dict "secretName" $settings "optional" true "defaultMode" 288)))
  "config" (dict "path" "/etc/ferrule/config" "readOnly" true "source" (dict "configMap" (dict "name" (include "ferrule.name" .))))
  "secrets" (dict "path" "/etc/ferrule/secrets" "readOnly" true "source" (dict "secret" (dict "secretName" $secret "defaultMode" 288)))) }}
{{- if and .user .root.Values.bus.caSecret }}
{{- $_ := set $mounts "bus" (dict "path" "/etc/ferrule/bus" "readOnly" true "source" (dict "secret" (dict "secretName" .root.Values.bus.caSecret "items" (list (dict "key" "ca.crt" "path" "ca.crt"))))) }}
{{- end -}}
metadata:
  labels:
    {{- include "ferrule.labels" . | nindent 4 }}
  annotations:
    {{- merge (dict "checksum/config" (toJson .files | sha256sum)) (.annotations | default dict) (.values.podAnnotations | default dict) | toYaml | nindent 4 }}
spec:
  automountServiceAccountToken: false
  enableServiceLinks: false # their names would be taken for settings
  securityContext:
    runAsNonRoot: true
    runAsUser: 65532
    runAsGroup: 65532
    fsGroup: 65532
    fsGroupChangePolicy: OnRootMismatch
    seccompProfile: {type: RuntimeDefault}
  {{- with .root.Values.image.pullSecrets }}
  imagePullSecrets: {{ toJson . }}
  {{- end }}
  {{- with merge (pick .values "nodeSelector" "tolerations") (.pod | default dict) }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
  topologySpreadConstraints:
    - maxSkew: 1
      topologyKey: kubernetes.io/hostname
      whenUnsatisfiable: ScheduleAnyway
      labelSelector:
        matchLabels:
          {{- include "ferrule.selector" . | nindent 10 }}
  containers:
    - name: {{ .component }}
      image: {{ include "ferrule.image" . | quote }}
      imagePullPolicy: {{ .root.Values.image.pullPolicy }}
      securityContext:
        {{- include "ferrule.confinement" . | nindent 8 }}
      resources: {{ toJson .values.resources }}
      {{- omit .container "env" | toYaml | nindent 6 }}
      envFrom: [{secretRef: {name: {{ $settings }}, optional: true}}]
      env:
        {{- range .container.env }}
        - {{ toJson . }}
        {{- end }}
        {{- range $variable, $key := .secrets }}
        - name: {{ $variable }}
          valueFrom:
            secretKeyRef:
              {name: {{ $secret }}, key: {{ trimSuffix "?" $key }}, optional: {{ hasSuffix "?" $key }}}
        {{- end }}
      volumeMounts:
        {{- range $name, $mount := $mounts }}
        - {name: {{ $name }}, mountPath: {{ $mount.path }}, readOnly: {{ $mount.readOnly | default false }}}
        {{- end }}
  volumes:
    {{- range $name, $mount := $mounts }}
    {{- with $mount.source }}
    - {{ merge (dict "name" $name) . | toJson }}
    {{- end }}
    {{- end }}
{{- end }}

{{- define "ferrule.confinement" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: {drop: [ALL]}
{{- end }}

{{- define "ferrule.claim" -}}
accessModes: [ReadWriteOnce]
{{- with .root.Values.storageClass }}
storageClassName: {{ . }}
{{- end }}
resources: {requests: {storage: {{ .values.storage }}}}
{{- end }}
