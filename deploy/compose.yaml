# Carina with Redis and Prometheus, open to this machine only: docker compose -f deploy/compose.yaml up
name: carina

services:
  carina:
    build: { context: .., dockerfile: deploy/Containerfile }
    environment:
      CARINA_ALLOW_ANONYMOUS: "true"
      CARINA_REDIS: redis://redis
    ports: ["127.0.0.1:7460:7460", "127.0.0.1:7461:7461"]
    volumes: ["cache:/var/cache/carina"]
    read_only: true
    cap_drop: [ALL]
    stop_grace_period: 30s

  redis:
    image: redis:7.2-alpine
    command: [--save, "", --maxmemory, 1gb, --maxmemory-policy, volatile-ttl]

  prometheus:
    image: prom/prometheus:v2.53.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ./helm/carina/files/alerts.yaml:/etc/prometheus/alerts.yaml:ro

volumes:
  cache:
