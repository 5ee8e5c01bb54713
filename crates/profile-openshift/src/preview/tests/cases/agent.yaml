controlPlane:
  spec:
    platform: {type: Agent, agent: {agentNamespace: agents}}
    networking:
      clusterNetwork: [{cidr: "fd01::/48"}, {cidr: 10.128.0.0/14, hostPrefix: 24}]
      serviceNetwork: [{cidr: "fd02::/112"}, {cidr: 172.30.0.0/16}]
      machineNetwork: [{cidr: "fd03::/64"}]
      apiServer: {port: 7443, advertiseAddress: "fd00::2"}
    services:
    - {service: APIServer, servicePublishingStrategy: {type: NodePort, nodePort: {address: "2001:db8::1", port: 30443}}}
    - {service: OAuthServer, servicePublishingStrategy: {type: NodePort, nodePort: {address: 198.51.100.1}}}
    - {service: Konnectivity, servicePublishingStrategy: {type: NodePort, nodePort: {address: 198.51.100.1}}}
    - {service: Ignition, servicePublishingStrategy: {type: NodePort, nodePort: {address: 198.51.100.1, port: 30444}}}
