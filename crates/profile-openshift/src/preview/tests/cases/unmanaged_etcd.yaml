controlPlane:
  spec:
    etcd:
      managementType: Unmanaged
      unmanaged: {endpoint: "https://etcd.test:2379", tls: {clientSecret: {name: etcd-user}}}
