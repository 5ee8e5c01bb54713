# The assisted installer's operator, which is optional. See docs/guides/add-bare-metal.md.
# On a cluster that has assisted-service's CRDs, apply only operator/.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - crd
  - operator
