extends: routes
controlPlane:
  spec:
    networking: {machineNetwork: [{cidr: 10.0.0.0/16}]}
    platform:
      type: OpenStack
      openstack: {identityRef: {name: cloud, cloudName: openstack}, externalNetwork: {id: outside}}
secrets:
  cloud: {clouds.yaml: x, cacert: the cloud's authority, cloud.conf: "[Global]\nregion = one"}
