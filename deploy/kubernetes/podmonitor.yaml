# Needs the Prometheus Operator.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: singletond
  labels: {app.kubernetes.io/name: singletond}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: singletond}
  podMetricsEndpoints:
    - {port: http, path: /metrics, interval: 30s}
