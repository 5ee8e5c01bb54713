operator:
  runAsUser: null
  registryOverrides: {release.invalid: mirror.test/guest, control-plane-release.invalid/cli: mirror.test/cli}
  imageOverrides: {etcd: images.test/etcd:1, token-minter: images.test/minter:1}
  variables:
    OPENSHIFT_IMG_OVERRIDES: a.test=b.test
    CERT_ROTATION_SCALE: 1h
    ENABLE_CVO_MANAGEMENT_CLUSTER_METRICS_ACCESS: "1"
    ENABLE_SIZE_TAGGING: "1"
tags: [gcp-pd-csi-driver, gcp-pd-csi-driver-operator, aws-ebs-csi-driver, csi-driver-nfs, cluster-cloud-controller-manager-operator,
  vsphere-csi-driver-syncer, volume-data-source-validator, vsphere-problem-detector]
