controlPlane:
  metadata:
    annotations:
      hypershift.openshift.io/restart-date: "2026-01-01T00:00:00Z"
      hypershift.openshift.io/debug-deployments: dns-operator
      hypershift.openshift.io/disable-profiling: kube-apiserver,kube-scheduler,kube-controller-manager
      hypershift.openshift.io/etcd-priority-class: storage
      hypershift.openshift.io/api-critical-priority-class: serving
      hypershift.openshift.io/control-plane-priority-class: other
      hypershift.openshift.io/kube-apiserver-verbosity-level: "4"
      hypershift.openshift.io/kube-apiserver-max-requests-inflight: "100"
      hypershift.openshift.io/kube-apiserver-max-mutating-requests-inflight: "50"
      hypershift.openshift.io/kube-apiserver-goaway-chance: "0.01"
      hypershift.openshift.io/kube-apiserver-service-account-token-max-expiration: 24h
      hypershift.openshift.io/kube-apiserver-gogc: "50"
      hypershift.openshift.io/kube-apiserver-gomemlimit: 4GiB
      hypershift.openshift.io/konnectivity-agent-image: images.test/agent:1
      hypershift.openshift.io/cluster-autoscaler-image: images.test/autoscaler:1
      hypershift.openshift.io/disable-cluster-autoscaler: "true"
      hypershift.openshift.io/disable-monitoring-services: "true"
