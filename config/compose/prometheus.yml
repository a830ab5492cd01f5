global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: remit # RemitDown looks for this name
    static_configs:
      - targets: ["remit:9464"]
