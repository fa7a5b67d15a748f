{{- if not .Values.redis.url }}
{{- $redis := list . "redis" }}
{{- $memory := printf "%dMi" (div (mul .Values.redis.memoryMebibytes 3) 2) }}
# It saves nothing: after a restart, results are compiled again and the history starts anew.
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "carina.metadata" $redis | nindent 2 }}
spec:
  strategy: { type: Recreate }
  selector:
    matchLabels: {{- include "carina.selector" $redis | nindent 6 }}
  template:
    metadata:
      labels: {{- include "carina.selector" $redis | nindent 8 }}
    spec:
      {{- include "carina.podSecurity" . | nindent 6 }}
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      containers:
        - name: redis
          image: {{ .Values.redis.image }}
          # The password goes in on standard input, where no list of processes shows it.
          command:
            - sh
            - -c
            - |
              exec redis-server - <<END
              requirepass "$PASSWORD"
              save ""
              maxmemory {{ .Values.redis.memoryMebibytes }}mb
              maxmemory-policy volatile-ttl
              END
          env:
            - name: PASSWORD
              valueFrom:
                secretKeyRef: { name: {{ include "carina.redisSecret" . }}, key: redis-password }
          ports:
            - { name: redis, containerPort: 6379 }
          readinessProbe:
            tcpSocket: { port: redis }
          resources:
            requests: { cpu: 100m, memory: {{ $memory }} }
            limits: { memory: {{ $memory }} }
          {{- include "carina.containerSecurity" . | nindent 10 }}
---
apiVersion: v1
kind: Service
metadata: {{- include "carina.metadata" $redis | nindent 2 }}
spec:
  selector: {{- include "carina.selector" $redis | nindent 4 }}
  ports:
    - { name: redis, port: 6379, targetPort: redis }
{{- end }}
