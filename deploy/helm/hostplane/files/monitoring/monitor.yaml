apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: operator
spec:
  selector:
    matchLabels:
      app: operator
  podMetricsEndpoints:
    - port: metrics
      relabelings:
        - { targetLabel: job, replacement: hostplane-operator }
