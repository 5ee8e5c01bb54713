extends: routes
controlPlane:
  spec:
    dns: {baseDomainPrefix: prefix, publicZoneID: Z1, privateZoneID: Z2}
    networking: {machineNetwork: [{cidr: 10.0.0.0/16}]}
    platform:
      type: AWS
      aws:
        region: eu-west-1
        endpointAccess: Public
        cloudProviderConfig: {vpc: vpc-1, zone: eu-west-1a, subnet: {id: subnet-1}}
        resourceTags: [{key: team, value: a}, {key: kubernetes.io/cluster/demo-x1, value: owned}]
        rolesRef: {ingressARN: "arn:aws:iam::1:role/ingress", storageARN: "arn:aws:iam::1:role/storage"}
secrets:
  cloud-controller-creds: {credentials: x}
