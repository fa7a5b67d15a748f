groups:
  - name: carina
    rules:
      - alert: CarinaDown
        expr: absent(carina_workers)
        for: 5m
        labels: { severity: critical }
        annotations: { summary: No replica of Carina is being scraped. }
      - alert: CarinaJobsWait
        expr: histogram_quantile(0.95, sum by (le) (rate(carina_queue_wait_seconds_bucket[5m]))) > 30
        for: 10m
        labels: { severity: warning }
        annotations: { summary: Jobs wait over 30 s for a worker. Add replicas or cores. }
      - alert: CarinaWorkersLost
        expr: sum by (reason) (increase(carina_worker_restarts_total{reason!="cancelled"}[15m])) > 3
        labels: { severity: warning }
        annotations: { summary: Workers are being lost. The log names their jobs. }
      - alert: CarinaStoreFailing
        expr: sum by (store) (rate(carina_store_errors_total[5m])) > 0
        for: 10m
        labels: { severity: warning }
        annotations: { summary: "A store is failing, so results or history are not kept or shared." }
