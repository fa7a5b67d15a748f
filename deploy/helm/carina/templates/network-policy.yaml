{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "carina.metadata" (list . "server") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "carina.selector" (list . "server") | nindent 6 }}
  ingress:
    - ports: [{ port: grpc }, { port: http }]
      from: {{ toJson .Values.networkPolicy.from }}
{{- if not .Values.redis.url }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "carina.metadata" (list . "redis") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "carina.selector" (list . "redis") | nindent 6 }}
  ingress:
    - ports: [{ port: redis }]
      from:
        - podSelector:
            matchLabels: {{- include "carina.selector" (list . "server") | nindent 14 }}
{{- end }}
{{- end }}
