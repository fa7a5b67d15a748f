rule_files: [../../deploy/helm/carina/files/alerts.yaml]

tests:
  - name: A healthy server, with cancelled jobs and one failed write, raises nothing
    interval: 1m
    input_series:
      - { series: carina_workers, values: 2x30 }
      - { series: 'carina_queue_wait_seconds_bucket{le="30"}', values: 0+10x30 }
      - { series: 'carina_queue_wait_seconds_bucket{le="+Inf"}', values: 0+10x30 }
      - { series: 'carina_worker_restarts_total{reason="cancelled"}', values: 0+5x30 }
      - { series: 'carina_store_errors_total{store="disk"}', values: 0x10 1x20 }
    promql_expr_test:
      - { expr: 'max_over_time(ALERTS{alertstate="firing"}[30m])', eval_time: 30m, exp_samples: [] }

  - name: Each fault raises its alert
    interval: 1m
    input_series:
      - { series: carina_workers, values: 2x10 }
      - { series: 'carina_queue_wait_seconds_bucket{le="30"}', values: 0x30 }
      - { series: 'carina_queue_wait_seconds_bucket{le="100"}', values: 0+10x30 }
      - { series: 'carina_queue_wait_seconds_bucket{le="+Inf"}', values: 0+10x30 }
      - { series: 'carina_worker_restarts_total{reason="crashed"}', values: 0+1x30 }
      - { series: 'carina_store_errors_total{store="redis"}', values: 0+1x30 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - { labels: '{alertname="CarinaDown"}', value: 1 }
          - { labels: '{alertname="CarinaJobsWait"}', value: 1 }
          - { labels: '{alertname="CarinaWorkersLost"}', value: 1 }
          - { labels: '{alertname="CarinaStoreFailing"}', value: 1 }
