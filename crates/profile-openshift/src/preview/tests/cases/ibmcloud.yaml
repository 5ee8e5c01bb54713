controlPlane:
  metadata:
    annotations:
      hypershift.openshift.io/portieris-image: images.test/portieris:1
  spec:
    platform: {type: IBMCloud, ibmcloud: {providerType: UPI}}
    networking: {networkType: Calico, apiServer: {port: 2040, advertiseAddress: 172.20.0.1}}
    services:
    - {service: APIServer, servicePublishingStrategy: {type: Route, route: {hostname: api.demo.test}}}
    - {service: OAuthServer, servicePublishingStrategy: {type: Route, route: {hostname: oauth.demo.test}}}
    - {service: Konnectivity, servicePublishingStrategy: {type: NodePort, nodePort: {address: 198.51.100.1}}}
    - {service: Ignition, servicePublishingStrategy: {type: Route, route: {hostname: ignition.demo.test}}}
