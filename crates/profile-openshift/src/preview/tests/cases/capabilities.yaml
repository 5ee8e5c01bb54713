controlPlane:
  spec:
    capabilities: {disabled: [ImageRegistry, Ingress, NodeTuning, Console], enabled: [baremetal]}
    networking: {networkType: Other}
    operatorConfiguration: {clusterNetworkOperator: {disableMultiNetwork: true}}
    configuration: {operatorhub: {disableAllDefaultSources: true}, scheduler: {profile: NoScoring}, authentication: {type: None}}
    autoscaling: {scaling: ScaleUpOnly}
