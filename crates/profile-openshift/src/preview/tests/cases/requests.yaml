controlPlane:
  metadata:
    annotations:
      resource-request-override.hypershift.openshift.io/kube-apiserver.kube-apiserver: memory=8Gi,cpu=2
      resource-request-override.hypershift.openshift.io/etcd.ensure-dns: cpu=5m
      resource-request-override.hypershift.openshift.io/featuregate-generator.apply: ephemeral-storage=1Gi
