extends: routes
controlPlane:
  metadata:
    labels: {cluster.x-k8s.io/cluster-name: demo-x1}
  spec:
    platform: {type: KubeVirt, kubevirt: {baseDomainPassthrough: true}}
