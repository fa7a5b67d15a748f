{{- /* What the values give no Secret for. An upgrade keeps what the installation made. */}}
{{- $made := dig "data" dict (lookup "v1" "Secret" .Release.Namespace (include "carina.name" .)) }}
apiVersion: v1
kind: Secret
metadata: {{- include "carina.metadata" (list . "server") | nindent 2 }}
data:
  {{- if not .Values.auth.existingSecret }}
  tokens: {{ get $made "tokens" | default (printf "default %s\n" (randAlphaNum 40) | b64enc) }}
  {{- end }}
  {{- if not (or .Values.redis.url .Values.redis.existingSecret) }}
  redis-password: {{ get $made "redis-password" | default (randAlphaNum 40 | b64enc) }}
  {{- end }}
