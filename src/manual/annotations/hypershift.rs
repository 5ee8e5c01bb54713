//! The settings under `hypershift.openshift.io/` that Hostplane honours.

use super::others::Other;

pub const OF_BOTH_PROFILES: &[Other] = &[
    Other {
        names: &["scope"],
        on: "A cluster",
        description: "Only the operator with this `--scope` takes the cluster, its NodePools \
                      and its control plane. An operator without that flag takes the clusters \
                      that have no scope.",
    },
    Other {
        names: &["restart-date"],
        on: "A cluster",
        description: "A new value restarts every pod.",
    },
    Other {
        names: &["debug-deployments"],
        on: "A cluster",
        description: "A list of components to scale to zero.",
    },
    Other {
        names: &[
            "etcd-priority-class",
            "api-critical-priority-class",
            "control-plane-priority-class",
        ],
        on: "A cluster",
        description: "PriorityClasses in place of `hypershift-etcd`, `hypershift-api-critical` \
                      and `hypershift-control-plane`.",
    },
    Other {
        names: &["topology"],
        on: "A cluster",
        description: "`dedicated-request-serving-components` keeps the API server and the \
                      ignition server on dedicated nodes, with two replicas each if the control \
                      plane is highly available.",
    },
    Other {
        names: &["request-serving-node-additional-selector"],
        on: "A cluster",
        description: "`KEY=VALUE,...`: further labels that those nodes must have.",
    },
    Other {
        names: &["disable-ignition-server"],
        on: "A cluster",
        description: "With any value, even `false`, the cluster runs as if `Ignition` were not \
                      published.",
    },
    Other {
        names: &["disable-pki-reconciliation"],
        on: "A cluster",
        description: "With any value, you supply the authorities, bundles, certificates and \
                      signing key.",
    },
    Other {
        names: &["machine-health-check-timeout"],
        on: "A NodePool or its cluster",
        description: "How long a Node may be not Ready before it is repaired: by default `8m`, \
                      and `16m` on Agent. For all three of these, the pool's value comes first, \
                      and one that does not parse is ignored.",
    },
    Other {
        names: &["machine-health-check-node-startup-timeout"],
        on: "A NodePool or its cluster",
        description: "How long a Machine may have no Node: by default `20m`, at least `30s`, or \
                      `0s` for no limit.",
    },
    Other {
        names: &["machine-health-check-max-unhealthy"],
        on: "A NodePool or its cluster",
        description: "A count or a percentage, by default `2`, above which nothing is repaired.",
    },
    Other {
        names: &["skip-release-image-validation"],
        on: "A HostedCluster",
        description: "Any value lifts the rules for its pools' versions.",
    },
    Other {
        names: &["ec2-instance-metadata-http-tokens"],
        on: "A NodePool",
        description: "On AWS, `required` turns IMDSv1 off, and `optional` turns it on.",
    },
    Other {
        names: &["aws-machine-public-ips"],
        on: "A HostedCluster",
        description: "On AWS, `true` gives machines public addresses.",
    },
    Other {
        names: &["kubevirt-vm-jsonpatch"],
        on: "A NodePool and its cluster",
        description: "A JSON patch of KubeVirt's `virtualMachineTemplate`, the cluster's first. \
                      `add` makes missing parents. Unless the cluster has credentials of its \
                      own, a patch may name no other namespace.",
    },
    Other {
        names: &["allow-unsupported-kubevirt-rhcos-variants"],
        on: "A NodePool",
        description: "With `true`, a release that has no KubeVirt image gives its OpenStack \
                      image.",
    },
    Other {
        names: &["control-plane"],
        on: "A management node",
        description: "With `true` as a label or a `NoSchedule` taint, the pods of every control \
                      plane prefer or tolerate the node.",
    },
    Other {
        names: &["cluster"],
        on: "A management node",
        description: "With a namespace as its value, the same for the control plane in that \
                      namespace.",
    },
    Other {
        names: &["request-serving-component"],
        on: "A management node",
        description: "With `true` as a label or taint, and with the label `cluster`, the node \
                      is dedicated for `topology`.",
    },
    Other {
        names: &["cluster"],
        on: "A namespace",
        description: "`NAMESPACE/NAME` hands the namespace to that HostedCluster. The operator \
                      also writes it on the control plane and on the objects of its backups.",
    },
];

pub const OF_OPENSHIFT: &[Other] = &[
    Other {
        names: &["control-plane-operator-image"],
        on: "A HostedCluster",
        description: "The [image of the control plane's operator](../guides/run-openshift.md). \
                      The default is the release's image `hypershift`.",
    },
    Other {
        names: &[
            "image-overrides",
            "certificate-validity",
            "certificate-renewal",
        ],
        on: "A HostedCluster",
        description: "Settings of that operator.",
    },
    Other {
        names: &[
            "kube-apiserver-verbosity-level",
            "kube-apiserver-max-requests-inflight",
            "kube-apiserver-max-mutating-requests-inflight",
            "kube-apiserver-goaway-chance",
            "kube-apiserver-service-account-token-max-expiration",
            "kube-apiserver-gogc",
            "kube-apiserver-gomemlimit",
        ],
        on: "A cluster",
        description: "Settings of the API server. A value that would keep it from starting is \
                      refused.",
    },
    Other {
        names: &[
            "aws-kms-provider-image",
            "ibmcloud-kms-provider-image",
            "cluster-autoscaler-image",
            "konnectivity-agent-image",
            "portieris-image",
        ],
        on: "A cluster",
        description: "Images of components.",
    },
    Other {
        names: &[
            "certified-operators-catalog-image",
            "community-operators-catalog-image",
            "redhat-marketplace-catalog-image",
            "redhat-operators-catalog-image",
            "olm-catalogs-is-registry-overrides",
        ],
        on: "A cluster",
        description: "Images of catalogs. They count only for catalogs in the control plane, \
                      and you must then name all four.",
    },
    Other {
        names: &[
            "disable-cluster-autoscaler",
            "disable-machine-management",
            "disable-profiling",
            "ensureexists-pullsecret-reconcile",
        ],
        on: "A cluster",
        description: "Switches.",
    },
    Other {
        names: &[
            "aws-load-balancer-health-probe-mode",
            "azure-load-balancer-health-probe-mode",
            "shared-load-balancer-health-probe-path",
            "shared-load-balancer-health-probe-port",
            "aws-load-balancer-target-node-labels",
            "management-platform",
        ],
        on: "A cluster",
        description: "Settings of load balancers.",
    },
    Other {
        names: &[
            "private-ingress-controller",
            "ingress-controller-load-balancer-scope",
        ],
        on: "A cluster",
        description: "Settings of the guest's ingress.",
    },
    Other {
        names: &["cleanup-cloud-resources"],
        on: "A cluster",
        description: "With `true`, deletion [removes the guest's cloud \
                      resources](openshift.md#teardown) first.",
    },
    Other {
        names: &["restored-from-backup"],
        on: "A cluster",
        description: "If Prometheus is not up, its pods and the claims in \
                      `openshift-monitoring` are deleted.",
    },
    Other {
        names: &["disable-monitoring-services", "swift-pod-network-instance"],
        on: "A HostedControlPlane",
        description: "These are honoured, but `hostplane operator` does not pass them on from a \
                      HostedCluster.",
    },
    Other {
        names: &[
            "aws-load-balancer-subnets",
            "karpenter-provider-aws-image",
            "konnectivity-server-image",
        ],
        on: "A cluster",
        description: "These are passed on, but have an effect only under HyperShift's \
                      control-plane-operator.",
    },
    Other {
        names: &["haproxy-image"],
        on: "A NodePool",
        description: "The image of each node's HAProxy. The default is the release's \
                      `haproxy-router`.",
    },
    Other {
        names: &["allow-guest-webhooks"],
        on: "A control plane's Service",
        description: "This label lets the guest's webhooks call the Service. A new one takes up \
                      to a minute to count.",
    },
    Other {
        names: &["hosted-cluster-sourced"],
        on: "An OIDC client's Secret, on ARO",
        description: "With `true`, the Secret is not copied to the guest, whose administrator \
                      supplies it.",
    },
];
