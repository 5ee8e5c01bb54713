apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: clusters-example
resources:
  - priority-classes.yaml
  - namespace.yaml
  - rbac.yaml
  - deployment.yaml
