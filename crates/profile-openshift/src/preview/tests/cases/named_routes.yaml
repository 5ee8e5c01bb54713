extends: routes
controlPlane:
  spec:
    services:
    - {service: APIServer, servicePublishingStrategy: {type: Route, route: {hostname: api.demo.test}}}
    - {service: OAuthServer, servicePublishingStrategy: {type: Route, route: {hostname: oauth.demo.test}}}
    - {service: Konnectivity, servicePublishingStrategy: {type: Route, route: {hostname: tunnel.demo.test}}}
    - {service: Ignition, servicePublishingStrategy: {type: Route, route: {hostname: ignition.demo.test}}}
