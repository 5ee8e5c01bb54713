operator: {metricsSet: SRE}
configMaps:
  sre-metric-set:
    config: |
      etcd: [{action: keep, sourceLabels: [__name__], regex: of_etcd}]
      kubeAPIServer: [{action: keep, sourceLabels: [__name__], regex: of_kubeAPIServer}]
      kubeControllerManager: [{action: keep, sourceLabels: [__name__], regex: of_kubeControllerManager}]
      openshiftAPIServer: [{action: keep, sourceLabels: [__name__], regex: of_openshiftAPIServer}]
      openshiftControllerManager: [{action: keep, sourceLabels: [__name__], regex: of_openshiftControllerManager}]
      openshiftRouteControllerManager: [{action: keep, sourceLabels: [__name__], regex: of_openshiftRouteControllerManager}]
      cvo: [{action: keep, sourceLabels: [__name__], regex: of_cvo}]
      olm: [{action: keep, sourceLabels: [__name__], regex: of_olm}]
      catalogOperator: [{action: keep, sourceLabels: [__name__], regex: of_catalogOperator}]
      registryOperator: [{action: keep, sourceLabels: [__name__], regex: of_registryOperator}]
