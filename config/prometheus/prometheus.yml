# prometheus --config.file config/prometheus/prometheus.yml
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: remit # RemitDown looks for this name
    static_configs:
      # Each gateway's listen.metrics. One target covers all of its workers.
      - targets: ["127.0.0.1:9464"]
