image:
  # Required. Clusters' pods and workers run this image too.
  repository: ""
  # Without a tag and a digest, the tag is the chart's appVersion.
  tag: ""
  # sha256:..., of the list that covers every architecture.
  digest: ""
  pullPolicy: IfNotPresent

# A Secret of the type kubernetes.io/dockerconfigjson in the release's namespace.
# The operator and the pods of Kubernetes control planes pull the image with it.
pullSecret: ""

# One pod leads. The others stand by, on other nodes and in other zones where there are any.
replicas: 1

# Take only the HostedClusters whose annotation hypershift.openshift.io/scope has this value.
# It is required beside HyperShift's operator.
scope: ""

# Further flags of `hostplane operator`, and further variables such as HTTPS_PROXY.
extraArgs: []
extraEnv: []

# Of the operator's pods. Resources are merged into the requests of 100m and 32Mi.
resources: {}
nodeSelector: {}
tolerations: []
affinity: {}
podLabels: {}
podAnnotations: {}

# The CRDs, admission policies, PriorityClasses and roles that all operators of a cluster share.
# They stay when the release is uninstalled.
shared:
  # Turn it off for a second operator.
  enabled: true
  # Hostplane's CRDs for the group hypershift.openshift.io. The chart leaves them out where it finds HyperShift's.
  hypershiftCRDs: true

# A PodMonitor, the alerts and a dashboard. They need the Prometheus Operator.
monitoring:
  enabled: false
  # Those by which your Prometheus selects monitors and rules.
  labels: {}
