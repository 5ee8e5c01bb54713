//! The annotations and labels that admission does not check: our records, and HyperShift's names.

pub struct Other {
    /// The names, without their prefix.
    pub names: &'static [&'static str],
    pub on: &'static str,
    pub description: &'static str,
}

/// What Hostplane writes under `hostplane.dev/` on objects other than clusters and pools.
pub const OUR_RECORDS: &[Other] = &[
    Other {
        names: &["guarded"],
        on: "A HostedCluster, its HostedControlPlane and its namespace",
        description: "A label with the cluster's name, by which admission guards against \
                      deletion.",
    },
    Other {
        names: &["operator-arguments"],
        on: "The operator's namespace",
        description: "The operator's scope and flags, for the next `hostplane install`.",
    },
    Other {
        names: &["key-saved"],
        on: "The Secret `NAME-backup-key`",
        description: "The ID of the key of which a command has saved a copy.",
    },
    Other {
        names: &["continuous-backup", "backup-claim", "key-id"],
        on: "The pods of a schedule",
        description: "Two labels, by which the continuous backup is found and the users of a \
                      claim share a node, and the ID of the key that the pod has read.",
    },
    Other {
        names: &["report"],
        on: "The ConfigMap `hostplane-backup-NAME`",
        description: "How the continuous backup is doing, in JSON.",
    },
    Other {
        names: &["replaced"],
        on: "A claim of etcd's",
        description: "That the operator replaces it with a larger one.",
    },
    Other {
        names: &["stopped-replicas"],
        on: "A Deployment that one of OpenShift's operators has made",
        description: "The replicas that it had before hibernation or a restore stopped it.",
    },
    Other {
        names: &["certificate-request"],
        on: "A Secret, as its type",
        description: "That it is a request of `hostplane kubeconfig`, which the operator answers \
                      there, and deletes after ten minutes.",
    },
    Other {
        names: &["way-back"],
        on: "A ControlPlaneRestore",
        description: "Where a command has stored the `before-restore_` backup.",
    },
    Other {
        names: &["restore", "undone-restores"],
        on: "etcd's pods",
        description: "The restore whose data the members must have, and the restores that were \
                      taken back.",
    },
    Other {
        names: &["one-is-enough"],
        on: "etcd's StatefulSet",
        description: "That it counts as available with any ready pod.",
    },
    Other {
        names: &["interim-image"],
        on: "The ConfigMap `etcd-member`",
        description: "etcd's image, while that is not the release's or the override.",
    },
    Other {
        names: &["planned-by"],
        on: "A workload",
        description: "The operator that wrote its template for a pin of your choice.",
    },
    Other {
        names: &["confined"],
        on: "A control plane's pod",
        description: "A label that says that its NetworkPolicy keeps it in its namespace.",
    },
    Other {
        names: &["rewritten"],
        on: "The ConfigMap `rotated-keys`",
        description: "The encryption configuration under which every Secret was last written.",
    },
    Other {
        names: &["revoked", "encrypted-with", "encrypted-since"],
        on: "The ConfigMap `rotated-keys`",
        description: "What the guest's operator has finished: the request whose former authority \
                      it withdrew, the key with which it wrote every Secret, and after which restore.",
    },
    Other {
        names: &["handover"],
        on: "The ConfigMap `rotated-keys`",
        description: "Who in the guest still needs a key that is being replaced.",
    },
    Other {
        names: &["succession"],
        on: "A key's Secret",
        description: "The stage of its last rotation.",
    },
    Other {
        names: &["key-stage"],
        on: "The control plane's pods, and metrics-server's",
        description: "The stage of the keys with which they started.",
    },
    Other {
        names: &["offered-at"],
        on: "The pods of the API server and the ignition server",
        description: "When their certificates last got a new address.",
    },
    Other {
        names: &["rekeyed"],
        on: "A Node, as a label",
        description: "The rotations and the move that its kubelet has followed.",
    },
    Other {
        names: &["join-tokens-issued"],
        on: "The ConfigMap `worker-settings`",
        description: "The last request in `join-tokens` that the guest's operator has answered.",
    },
    Other {
        names: &["kubelet-versions", "nodes"],
        on: "The ConfigMap `nodepool-POOL`",
        description: "The versions of the pool's kubelets, and how many of its Nodes are Ready.",
    },
    Other {
        names: &["template-hash"],
        on: "A provider's machine template",
        description: "A hash of the settings that it gives, so that a provider's new defaults \
                      replace no machine.",
    },
    Other {
        names: &["from-pool"],
        on: "A Node of the guest",
        description: "Which of its labels and taints came from its pool.",
    },
    Other {
        names: &["agent-namespace"],
        on: "An Agent",
        description: "A label with its namespace, by which pools select it.",
    },
    Other {
        names: &["copy-of"],
        on: "A copied Secret or ConfigMap",
        description: "The original's `NAMESPACE/NAME`.",
    },
    Other {
        names: &["aws-site"],
        on: "An AWSEndpointService",
        description: "The VPC and the roles, so that it can be deleted after its control plane.",
    },
    Other {
        names: &["issuers"],
        on: "The OAuth server's ConfigMap",
        description: "The issuers of the OpenID providers.",
    },
    Other {
        names: &["trusted-ca-hash"],
        on: "assisted-service's pods",
        description: "A hash of the trusted authorities, so that a change restarts them.",
    },
];

/// What Hostplane writes under `hypershift.openshift.io/`.
pub const HYPERSHIFT_RECORDS: &[Other] = &[
    Other {
        names: &[
            "nodePoolCurrentConfig",
            "nodePoolCurrentConfigVersion",
            "nodePoolPlatformMachineTemplate",
        ],
        on: "A NodePool",
        description: "The hashes and the template of its last complete rollout.",
    },
    Other {
        names: &["nodePool"],
        on: "A pool's Secrets, Cluster API objects and Nodes",
        description: "The pool's `NAMESPACE/NAME`. On a Node it is a label with the pool's \
                      name.",
    },
    Other {
        names: &["ignition-config", "ignition-reached"],
        on: "A token Secret",
        description: "That it is a [token Secret](ignition.md#token-secrets), and that a \
                      machine has fetched its payload.",
    },
    Other {
        names: &["nodePoolTaints"],
        on: "A Machine",
        description: "The pool's taints.",
    },
    Other {
        names: &["labelsSynced"],
        on: "A Node of OpenShift",
        description: "That it has been given its Machine's labels and taints. Remove it to have \
                      that done again.",
    },
    Other {
        names: &["desired-state-hash"],
        on: "A control plane's objects",
        description: "A hash of what was planned.",
    },
    Other {
        names: &["managed"],
        on: "Objects in the guest",
        description: "A label that says that the operator keeps them.",
    },
    Other {
        names: &["hosted-control-plane", "control-plane-component"],
        on: "A control plane's pods",
        description: "Labels with their namespace and their component.",
    },
];
