# The contract of Cluster API that each minor version of Hostplane fulfils.
apiVersion: clusterctl.cluster.x-k8s.io/v1alpha3
kind: Metadata
releaseSeries:
  - { major: 0, minor: 1, contract: v1beta2 }
