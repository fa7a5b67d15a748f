{{- $name := include "carina.name" . }}
{{- $server := list . "server" }}
{{- $scheme := empty (include "carina.tlsSecret" .) | ternary "HTTP" "HTTPS" }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "carina.metadata" $server | nindent 2 }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ .Values.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: { maxUnavailable: 0 }
  selector:
    matchLabels: {{- include "carina.selector" $server | nindent 6 }}
  template:
    metadata:
      labels: {{- include "carina.selector" $server | nindent 8 }}
    spec:
      {{- include "carina.podSecurity" . | nindent 6 }}
      terminationGracePeriodSeconds: 40 # The drain delay and timeout, and some more.
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "carina.selector" $server | nindent 14 }}
      containers:
        - name: server
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - --tokens=/secrets/tokens
            - --cache-size={{ .Values.cacheGibibytes }}GiB
            - --drain-delay=5s
            - --http-host={{ $name }},{{ $name }}.{{ .Release.Namespace }},{{ $name }}.{{ .Release.Namespace }}.svc
            {{- if .Values.ingress.enabled }}
            - --http-host={{ .Values.ingress.host }}
            {{- end }}
            - --redis={{ .Values.redis.url | default (printf "redis://%s-redis" $name) }}
            {{- if include "carina.redisSecret" . }}
            - --redis-password-file=/secrets/redis-password
            {{- end }}
            {{- if .Values.redis.caSecret }}
            - --redis-ca=/secrets/redis-ca.crt
            {{- end }}
            {{- if include "carina.tlsSecret" . }}
            - --tls-cert=/secrets/tls.crt
            - --tls-key=/secrets/tls.key
            {{- else }}
            - --allow-plaintext-tokens
            {{- end }}
            {{- if .Values.tls.clientCertificates }}
            {{- $_ := required "tls.clientCertificates needs tls.existingSecret" .Values.tls.existingSecret }}
            - --tls-client-ca=/secrets/ca.crt
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          ports:
            - { name: grpc, containerPort: 7460 }
            - { name: http, containerPort: 7461 }
          startupProbe: # Indexing a large cache takes a while.
            httpGet: { path: /healthz, port: http, scheme: {{ $scheme }} }
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: { path: /healthz, port: http, scheme: {{ $scheme }} }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: http, scheme: {{ $scheme }} }
            periodSeconds: 5
            timeoutSeconds: 5
          resources: {{ toJson .Values.resources }}
          {{- include "carina.containerSecurity" . | nindent 10 }}
          volumeMounts:
            - { name: cache, mountPath: /var/cache/carina }
            - { name: secrets, mountPath: /secrets, readOnly: true }
      volumes:
        - name: cache
          emptyDir: { sizeLimit: {{ add1 .Values.cacheGibibytes }}Gi }
        - name: secrets
          projected:
            defaultMode: 0440
            sources:
              - secret: { name: {{ .Values.auth.existingSecret | default $name }}, items: [{ key: tokens, path: tokens }] }
              {{- with include "carina.redisSecret" . }}
              - secret: { name: {{ . }}, items: [{ key: redis-password, path: redis-password }] }
              {{- end }}
              {{- with .Values.redis.caSecret }}
              - secret: { name: {{ . }}, items: [{ key: ca.crt, path: redis-ca.crt }] }
              {{- end }}
              {{- with include "carina.tlsSecret" . }}
              - secret: { name: {{ . }} }
              {{- end }}
