global:
  scrape_interval: 15s
  evaluation_interval: 15s
rule_files: [alerts.yml]
scrape_configs:
  - job_name: singletond # every replica, not an address that balances between them
    static_configs:
      - targets: ["a:9758", "b:9758", "c:9758"]
