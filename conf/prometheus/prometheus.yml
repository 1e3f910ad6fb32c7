# For docker-compose.yml. /metrics needs no token.
global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: respool
    static_configs:
      - targets: ["respool:9380"]
