extends: highly_available
controlPlane:
  metadata:
    annotations:
      hypershift.openshift.io/topology: dedicated-request-serving-components
      hypershift.openshift.io/request-serving-node-additional-selector: size=large
      hostplane.dev/spread: preferred
  spec:
    labels: {team: a}
    nodeSelector: {role: control}
    tolerations: [{key: dedicated, operator: Exists, effect: NoSchedule}]
