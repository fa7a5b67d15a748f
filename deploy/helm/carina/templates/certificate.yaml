{{- if and (include "carina.tlsSecret" .) (not .Values.tls.existingSecret) }}
{{- $name := include "carina.name" . }}
{{- /* An upgrade keeps what the installation made. The authority's key is kept nowhere. */}}
{{- $made := dig "data" dict (lookup "v1" "Secret" .Release.Namespace (include "carina.tlsSecret" .)) }}
{{- if not $made }}
{{- $hosts := list "localhost" }}
{{- range list $name (printf "%s-headless" $name) }}
{{- $inCluster := printf "%s.%s" . $.Release.Namespace }}
{{- $hosts = concat $hosts (list . $inCluster (printf "%s.svc" $inCluster) (printf "%s.svc.cluster.local" $inCluster)) }}
{{- end }}
{{- $authority := genCA (printf "%s-authority" $name) 3650 }}
{{- $server := genSignedCert $name (list "127.0.0.1") $hosts 3650 $authority }}
{{- $made = dict "ca.crt" (b64enc $authority.Cert) "tls.crt" (b64enc $server.Cert) "tls.key" (b64enc $server.Key) }}
{{- end }}
apiVersion: v1
kind: Secret
metadata: {{- include "carina.metadata" (list . "tls") | nindent 2 }}
type: kubernetes.io/tls
data: {{ toJson $made }}
{{- end }}
