extends: aws
controlPlane:
  metadata:
    annotations:
      hypershift.openshift.io/aws-load-balancer-target-node-labels: role=edge
      hypershift.openshift.io/aws-load-balancer-health-probe-mode: ServiceNodePort
  spec:
    platform:
      aws:
        endpointAccess: Private
        sharedVPC: {localZoneID: Z3, rolesRef: {ingressARN: "arn:aws:iam::2:role/dns", controlPlaneARN: "arn:aws:iam::2:role/vpc"}}
