image:
  repository: carina
  tag: "" # The chart's appVersion if empty.
  pullPolicy: IfNotPresent
  pullSecrets: []

replicas: 2 # Unless autoscaling is on.

# The server fits its workers and their memory to the limits.
resources:
  requests: { cpu: "1", memory: 2Gi }
  limits: { cpu: "2", memory: 2Gi }

cacheGibibytes: 4 # On each replica's own disk.

extraArgs: [] # Any other options of carina-server.

auth:
  # A Secret whose key "tokens" holds lines of TENANT TOKEN. If empty, one is made, with a token for the tenant "default".
  existingSecret: ""

tls:
  # Both ports speak TLS. Turn it off only if a service mesh encrypts, since tokens then travel in the clear.
  enabled: true
  # A Secret of the type kubernetes.io/tls. If empty, an authority and a certificate are made, good for ten years.
  existingSecret: ""
  # Also accept client certificates signed by that Secret's ca.crt.
  clientCertificates: false

redis:
  # Of a Redis or Valkey of your own, without its password. If empty, one is bundled.
  url: ""
  # A Secret whose key "redis-password" holds the password. If empty, one is made for the bundled Redis.
  existingSecret: ""
  # A Secret whose key "ca.crt" holds the authority for a rediss:// URL.
  caSecret: ""
  image: redis:7.2-alpine
  memoryMebibytes: 1024

autoscaling:
  enabled: false
  minReplicas: 2
  maxReplicas: 10
  cpuPercent: 80 # Of the request.

ingress: # For the dashboard and the JSON API.
  enabled: false
  host: ""
  className: ""
  tlsSecret: ""
  # They are added to those that ingress-nginx needs for large models, long jobs and a backend with TLS.
  annotations: {}

networkPolicy:
  # Only the replicas may then reach the bundled Redis.
  enabled: true
  # Who may reach the replicas, as NetworkPolicy peers. If empty, anyone, with a token.
  from: []

monitoring:
  serviceMonitor: false # These two need the Prometheus operator.
  alerts: false
  grafanaDashboard: false # A ConfigMap for Grafana's sidecar.
  labels: {}

nodeSelector: {}
tolerations: []
