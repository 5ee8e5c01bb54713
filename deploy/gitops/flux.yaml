# Health checks for Flux 2.5 or later, as a patch of your Kustomization. See docs/guides/gitops.md.
# Only HyperShift's CRDs need them, because those have no status.observedGeneration.
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: clusters
spec:
  healthCheckExprs:
    - apiVersion: hypershift.openshift.io/v1beta1
      kind: HostedCluster
      failed: &stalled >-
        status.conditions.exists(c, c.type == 'Stalled' && c.observedGeneration == metadata.generation)
      current: >-
        status.conditions.exists(c, c.type == 'Ready' && c.status == 'True' && c.observedGeneration == metadata.generation)
    - apiVersion: hypershift.openshift.io/v1beta1
      kind: NodePool
      failed: *stalled
      current: >-
        status.conditions.exists(c, c.type == 'ReconciliationSucceeded' && c.observedGeneration == metadata.generation)
        && !status.conditions.exists(c, c.type in ['Reconciling', 'Stalled'] || c.type == 'Ready' && c.status != 'True')
