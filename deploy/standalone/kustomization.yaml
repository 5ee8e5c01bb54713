# An operator with rights in one namespace only, for one bare HostedControlPlane.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: clusters-example
resources:
  - ../priority-classes
  - namespace.yaml
  - rbac.yaml
  - deployment.yaml
