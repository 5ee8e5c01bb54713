apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: hostplane
resources:
  - ../priority-classes
  - namespace.yaml
  - rbac.yaml
  - deployment.yaml
