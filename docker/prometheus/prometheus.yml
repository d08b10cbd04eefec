# For the compose stack.
global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: walpost
    static_configs:
      - targets: ["walpost:9464"]
