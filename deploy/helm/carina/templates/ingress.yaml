{{- if .Values.ingress.enabled }}
{{- $host := required "ingress.host is needed" .Values.ingress.host | quote }}
{{- /* The server bounds the size of a body itself, and a job can be silent for as long as it may run. */}}
{{- $nginx := dict "proxy-body-size" "1g" "proxy-request-buffering" "off" "proxy-buffering" "off" "proxy-read-timeout" "660" }}
{{- $_ := set $nginx "backend-protocol" (empty (include "carina.tlsSecret" .) | ternary "HTTP" "HTTPS") }}
{{- $annotations := deepCopy .Values.ingress.annotations }}
{{- range $key, $value := $nginx }}
{{- $annotations = merge $annotations (dict (printf "nginx.ingress.kubernetes.io/%s" $key) $value) }}
{{- end }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "carina.metadata" (list . "server") | nindent 2 }}
  annotations: {{ toJson $annotations }}
spec:
  {{- with .Values.ingress.className }}
  ingressClassName: {{ . }}
  {{- end }}
  {{- with .Values.ingress.tlsSecret }}
  tls:
    - { hosts: [{{ $host }}], secretName: {{ . }} }
  {{- end }}
  rules:
    - host: {{ $host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: { name: {{ include "carina.name" . }}, port: { name: http } }
{{- end }}
