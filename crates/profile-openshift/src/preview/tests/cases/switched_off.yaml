controlPlane:
  metadata:
    annotations:
      hypershift.openshift.io/disable-ignition-server: "true"
      hypershift.openshift.io/disable-machine-management: "true"
      hypershift.openshift.io/disable-pki-reconciliation: "true"
