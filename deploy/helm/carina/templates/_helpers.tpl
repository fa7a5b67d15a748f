{{- define "carina.name" -}}
{{ contains "carina" .Release.Name | ternary .Release.Name (printf "%s-carina" .Release.Name) | trunc 54 | trimSuffix "-" }}
{{- end }}

{{/* These two take the root context and a component. */}}
{{- define "carina.selector" -}}
app.kubernetes.io/name: carina
app.kubernetes.io/instance: {{ (first .).Release.Name }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "carina.metadata" -}}
name: {{ include "carina.name" (first .) }}{{ if ne (last .) "server" }}-{{ last . }}{{ end }}
labels:
  {{- include "carina.selector" . | nindent 2 }}
  app.kubernetes.io/managed-by: {{ (first .).Release.Service }}
{{- end }}

{{/* Empty if Redis has no password. */}}
{{- define "carina.redisSecret" -}}
{{ .Values.redis.existingSecret | default (empty .Values.redis.url | ternary (include "carina.name" .) "") }}
{{- end }}

{{/* Empty without TLS. Values that are reused from an older release lack the switch. */}}
{{- define "carina.tlsSecret" -}}
{{ dig "enabled" true .Values.tls | ternary (.Values.tls.existingSecret | default (printf "%s-tls" (include "carina.name" .))) "" }}
{{- end }}

{{/* The restricted pod security level, for a pod and for a container. */}}
{{- define "carina.podSecurity" -}}
automountServiceAccountToken: false
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: { type: RuntimeDefault }
{{- end }}

{{- define "carina.containerSecurity" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: { drop: [ALL] }
{{- end }}
