controlPlane:
  spec:
    fips: true
    updateService: https://updates.test/$graph
    imageContentSources: [{source: images.test, mirrors: [one.test, two.test]}, {source: lone.test}]
    operatorConfiguration: {clusterVersionOperator: {operatorLogLevel: Trace}}
    autoscaling:
      maxNodesTotal: 50
      maxPodGracePeriod: 300
      maxNodeProvisionTime: 20m
      maxFreeDifferenceRatioPercent: 5
      podPriorityThreshold: -5
      expanders: [Random, LeastWaste]
      balancingIgnoredLabels: [demo.test/rack]
      scaleDown: {delayAfterAddSeconds: 1, delayAfterDeleteSeconds: 2, delayAfterFailureSeconds: 3, unneededDurationSeconds: 4, utilizationThresholdPercent: 50}
    configuration:
      apiServer: {additionalCORSAllowedOrigins: [//console.test]}
      featureGate: {featureSet: CustomNoUpgrade, customNoUpgrade: {enabled: [One], disabled: []}}
      ingress: {domain: apps.other.test, appsDomain: own.other.test}
      scheduler: {profile: HighNodeUtilization, defaultNodeSelector: role=app, profileCustomizations: {dynamicResourceAllocation: Disabled}}
      network:
        serviceNodePortRange: 30000-31000
        externalIP: {autoAssignCIDRs: [203.0.113.0/25], policy: {allowedCIDRs: [203.0.113.0/24], rejectedCIDRs: [203.0.113.128/25]}}
      image:
        externalRegistryHostnames: [registry.demo.test]
        allowedRegistriesForImport: [{domainName: one.test, insecure: true}, {domainName: two.test}]
        additionalTrustedCA: {name: registries}
        registrySources: {blockedRegistries: [bad.test], insecureRegistries: []}
configMaps:
  registries: {one.test: a, two.test..5000: b}
  feature-gate:
    feature-gate.yaml: |
      status:
        featureGates:
        - enabled: [{name: OpenShiftPodSecurityAdmission}, {name: DynamicResourceAllocation}, {name: VolumeAttributesClass}]
          disabled: [{name: ValidatingAdmissionPolicy}]
