# A trial cluster:  docker compose -f deploy/compose/compose.yaml up --build
# The page is on port 9758, Prometheus on 9090 and Grafana on 3000, all on loopback.
name: singletond

x-replica: &replica
  build: ../..
  environment:
    SINGLETOND_DATABASE: postgres://singletond:trial-only@postgres/singletond
  volumes: [../../config.example.yaml:/etc/singletond/config.yaml:ro]
  depends_on: [postgres]
  restart: unless-stopped
  stop_grace_period: 6h # the longest run that a drain waits for

services:
  postgres:
    image: postgres:17
    environment: {POSTGRES_USER: singletond, POSTGRES_PASSWORD: trial-only}
    volumes: [postgres:/var/lib/postgresql/data]

  a: {<<: *replica, hostname: a, ports: ["127.0.0.1:9758:9758"]}
  b: {<<: *replica, hostname: b}
  c: {<<: *replica, hostname: c}

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../prometheus/alerts.yml:/etc/prometheus/alerts.yml:ro

  grafana:
    image: grafana/grafana:12.1.0
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/singletond.json
    volumes:
      - ./grafana-datasource.yml:/etc/grafana/provisioning/datasources/prometheus.yml:ro
      - ./grafana-dashboards.yml:/etc/grafana/provisioning/dashboards/singletond.yml:ro
      - ../grafana/dashboard.json:/etc/grafana/dashboards/singletond.json:ro

volumes:
  postgres:
