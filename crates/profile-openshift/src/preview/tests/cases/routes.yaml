controlPlane:
  spec:
    services:
    - {service: APIServer, servicePublishingStrategy: {type: LoadBalancer}}
    - {service: OAuthServer, servicePublishingStrategy: {type: Route}}
    - {service: Konnectivity, servicePublishingStrategy: {type: Route}}
    - {service: Ignition, servicePublishingStrategy: {type: Route}}
