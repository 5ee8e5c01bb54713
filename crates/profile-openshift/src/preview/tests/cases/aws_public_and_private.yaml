extends: aws
operator:
  variables: {RHOBS_MONITORING: "1"}
controlPlane:
  metadata:
    annotations:
      hypershift.openshift.io/shared-load-balancer-health-probe-path: /healthz
      hypershift.openshift.io/shared-load-balancer-health-probe-port: "10256"
  spec:
    networking: {apiServer: {allowedCIDRBlocks: [203.0.113.0/24]}}
    platform:
      aws: {endpointAccess: PublicAndPrivate, resourceTags: [{key: red-hat-managed, value: "true"}]}
    services:
    - {service: APIServer, servicePublishingStrategy: {type: Route, route: {hostname: api.demo.test}}}
    - {service: OAuthServer, servicePublishingStrategy: {type: Route, route: {hostname: oauth.demo.test}}}
    - {service: Konnectivity, servicePublishingStrategy: {type: Route}}
    - {service: Ignition, servicePublishingStrategy: {type: Route}}
objects:
  Route:
    metrics-forwarder:
      metadata: {labels: {hypershift.openshift.io/hosted-control-plane: clusters-demo}}
      spec: {host: metrics.demo.test, to: {name: metrics-forwarder}, port: {targetPort: metrics}}
  Service:
    metrics-forwarder: {spec: {clusterIP: 192.0.2.9, ports: [{name: other, port: 1}, {name: metrics, port: 9000}]}}
