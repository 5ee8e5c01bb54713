# The CRDs, and the operator for every namespace.
# On a cluster that has HyperShift's CRDs, apply only operator/.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - crds
  - operator
