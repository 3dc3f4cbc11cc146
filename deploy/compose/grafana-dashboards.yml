apiVersion: 1
providers:
  - {name: singletond, type: file, options: {path: /etc/grafana/dashboards}}
