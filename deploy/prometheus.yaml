rule_files: [alerts.yaml]

scrape_configs:
  - job_name: carina
    scrape_interval: 15s
    static_configs:
      - targets: ["carina:7461"]
