apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: assisted-installer
resources:
  - namespace.yaml
  - rbac.yaml
  - installer-rbac.yaml
  - deployment.yaml
