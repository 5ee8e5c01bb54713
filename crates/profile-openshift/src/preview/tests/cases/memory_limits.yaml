extends: requests
controlPlane:
  metadata:
    annotations:
      hostplane.dev/memory-limits: etcd=8Gi,kube-apiserver=none,konnectivity-server=256Mi
