extends: aws_private
controlPlane:
  spec:
    services:
    - {service: APIServer, servicePublishingStrategy: {type: Route, route: {hostname: api.demo.test}}}
    - {service: OAuthServer, servicePublishingStrategy: {type: Route, route: {hostname: oauth.demo.test}}}
    - {service: Konnectivity, servicePublishingStrategy: {type: Route}}
    - {service: Ignition, servicePublishingStrategy: {type: Route}}
