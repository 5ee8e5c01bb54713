apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: hostplane
resources:
  - ../priority-classes
  - crds.yaml
  - admission.yaml
  - annotations.yaml
  - namespace.yaml
  - rbac.yaml
  - privileges.yaml
  - deployment.yaml
