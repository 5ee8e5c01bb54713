# One replica on platform None, published by node ports. Its two releases differ, so that a mix-up shows.
operator: {hasRoutes: true, runAsUser: 1001, metricsSet: Telemetry}
controlPlane:
  metadata: {name: demo, namespace: clusters-demo}
  spec:
    releaseImage: images.test/release:4.21.3
    controlPlaneReleaseImage: images.test/newer-release:4.21.5
    clusterID: 00000000-0000-4000-8000-000000000001
    infraID: demo-x1
    issuerURL: https://issuer.test
    pullSecret: {name: pull-secret}
    sshKey: {name: ssh-key}
    dns: {baseDomain: demo.test}
    platform: {type: None}
    controllerAvailabilityPolicy: SingleReplica
    networking:
      networkType: OVNKubernetes
      clusterNetwork: [{cidr: 10.128.0.0/14}]
      serviceNetwork: [{cidr: 172.30.0.0/16}]
    etcd: {managementType: Managed}
    services:
    - {service: APIServer, servicePublishingStrategy: {type: NodePort, nodePort: {address: 198.51.100.1}}}
    - {service: OAuthServer, servicePublishingStrategy: {type: NodePort, nodePort: {address: 198.51.100.1}}}
    - {service: Konnectivity, servicePublishingStrategy: {type: NodePort, nodePort: {address: 198.51.100.1}}}
    - {service: Ignition, servicePublishingStrategy: {type: NodePort, nodePort: {address: 198.51.100.1}}}
secrets:
  ssh-key: {id_rsa.pub: ssh-ed25519 AAAA user@demo.test}
configMaps:
  feature-gate:
    feature-gate.yaml: '{"status": {"featureGates": [{"enabled": [{"name": "On"}], "disabled": [{"name": "Off"}]}]}}'
  openshift-config-managed-trusted-ca-bundle: {ca-bundle.crt: the management cluster's}
