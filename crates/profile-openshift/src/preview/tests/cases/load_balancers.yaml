controlPlane:
  metadata:
    annotations:
      hypershift.openshift.io/management-platform: Azure
  spec:
    networking: {apiServer: {allowedCIDRBlocks: [203.0.113.0/24]}}
    services:
    - {service: APIServer, servicePublishingStrategy: {type: LoadBalancer, loadBalancer: {hostname: api.demo.test}}}
    - {service: OAuthServer, servicePublishingStrategy: {type: NodePort, nodePort: {address: 198.51.100.1}}}
    - {service: Konnectivity, servicePublishingStrategy: {type: LoadBalancer}}
    - {service: Ignition, servicePublishingStrategy: {type: NodePort, nodePort: {address: 198.51.100.1}}}
