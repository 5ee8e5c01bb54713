# For a management cluster with the Prometheus Operator. See docs/guides/monitor.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: hostplane
resources:
  - alerts.yaml
  - monitor.yaml
configMapGenerator:
  - name: hostplane-dashboard
    files: [hostplane.json=dashboard.json]
    options:
      disableNameSuffixHash: true
      labels:
        grafana_dashboard: "1"
