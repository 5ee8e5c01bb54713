# The control-plane provider for Cluster API, beside an installed Hostplane.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - crds.yaml
  - provider.yaml
