//! Every annotation under `hostplane.dev/` that admission accepts.
//!
//! The admission policy lists them in this order, so keep those of one type together.

use super::DefaultValue::{self, Depends, Recorded, Value};
use super::Syntax::{self, Between, Count, Files, Flags, ListOf, OneOf, Pairs, Text};
use super::{Annotation, Table, UPDATE_MODES};
use crate::guest::{API_SERVER_PROXY, FLANNEL, METRICS_SERVER};
use crate::node_pool::UserDataFormat;

const TRUTH: Syntax = OneOf(&["true", "false"]);

/// The annotations of a HostedCluster or a HostedControlPlane.
pub const OF_CLUSTER: Table = Table(&[
    Annotation {
        names: &[
            "etcd-flags",
            "kube-apiserver-flags",
            "kube-controller-manager-flags",
            "kube-scheduler-flags",
            "hosted-cluster-config-operator-flags",
            "ignition-server-flags",
            "etcd-defrag-flags",
            "konnectivity-server-flags",
            "egress-guard-flags",
        ],
        syntax: Flags,
        default: DefaultValue::None,
        description: "[Flags of your \
                      own](../guides/configure-a-cluster.md#pass-flags-and-files) for that \
                      program. A flag on which the rest of the control plane relies, such as a \
                      certificate's path, is refused.",
    },
    Annotation {
        names: &[
            "etcd-files",
            "kube-apiserver-files",
            "kube-controller-manager-files",
            "kube-scheduler-files",
            "hosted-cluster-config-operator-files",
            "ignition-server-files",
        ],
        syntax: Files,
        default: DefaultValue::None,
        description: "Secrets and ConfigMaps to mount at `/etc/hostplane/secrets/NAME` or \
                      `/etc/hostplane/configmaps/NAME`. They are copied from the \
                      HostedCluster's namespace, and a change restarts the pods.",
    },
    Annotation {
        names: &["image-overrides"],
        syntax: Pairs,
        default: Depends("The release's images"),
        description: "Replaces [images](cluster-spec.md#images). A name is a component, a \
                      sidecar, an add-on, `availability-prober`, `etcd-member`, `flannel-cni`, \
                      `rekey-kubelet` or `apiserver-network-proxy`.",
    },
    Annotation {
        names: &["memory-limits"],
        syntax: Pairs,
        default: Depends("16Gi or 4Gi"),
        description: "Sets the [memory limit](cluster-spec.md#resources) of each named \
                      container, to 32Mi or more, or to `none`. It also works for OpenShift.",
    },
    Annotation {
        names: &["gc-percent"],
        syntax: Between(20, 400),
        default: Depends("100 for the API server, else 60"),
        description: "`GOGC` of the API server, the controller manager and the scheduler. \
                      A higher one [trades memory for CPU](cluster-spec.md#resources).",
    },
    Annotation {
        names: &["add-ons"],
        syntax: ListOf(&[FLANNEL, METRICS_SERVER]),
        default: DefaultValue::None,
        description: "Gives the guest these further [add-ons](guest.md#add-ons). `hostplane \
            create cluster` names `flannel` unless told otherwise.",
    },
    Annotation {
        names: &["disabled-add-ons"],
        syntax: ListOf(&[
            "coredns",
            "kube-proxy",
            "konnectivity-agent",
            API_SERVER_PROXY,
        ]),
        default: DefaultValue::None,
        description: "Removes these [add-ons](guest.md#add-ons) from the guest.",
    },
    Annotation {
        names: &["spread"],
        syntax: OneOf(&["required", "preferred"]),
        default: Value("required"),
        description: "With `preferred`, replicas may share a node or a zone when there are too \
                      few. It also works for OpenShift.",
    },
    Annotation {
        names: &["etcd-members"],
        syntax: OneOf(&["1", "3"]),
        default: Depends("By `controllerAvailabilityPolicy`"),
        description: "The size of etcd, which [can \
                      grow](../guides/grow-a-cluster.md#make-it-highly-available) but never shrinks.",
    },
    Annotation {
        names: &["recovery"],
        syntax: OneOf(&["manual", "automatic"]),
        default: Value("manual"),
        description: "With `automatic`, the operator [rebuilds an \
                      etcd](../guides/repair-etcd.md#recover-automatically) that has provably \
                      lost its data.",
    },
    Annotation {
        names: &["load-balancer"],
        syntax: OneOf(&["single", "each"]),
        default: Depends("What the cluster has, and `single` for a new one"),
        description: "With `single`, all published services share one [load \
                      balancer](../guides/publish-clusters.md#use-load-balancers).",
    },
    Annotation {
        names: &["vertical-autoscaling"],
        syntax: OneOf(&UPDATE_MODES),
        default: Value("Off"),
        description: "The update mode of the VerticalPodAutoscalers. By default they only \
                      recommend, because evicting a single replica is an outage.",
    },
    Annotation {
        names: &["hibernate"],
        syntax: TRUTH,
        default: Value("false"),
        description: "With `true`, the operator [stops every pod](../guides/hibernate.md) of \
                      the control plane.",
    },
    Annotation {
        names: &["highly-available"],
        syntax: TRUTH,
        default: Depends("By `controllerAvailabilityPolicy`"),
        description: "With `true`, a cluster of single replicas \
                      [grows](../guides/grow-a-cluster.md) into a highly available one.",
    },
    Annotation {
        names: &["move-forced"],
        syntax: TRUTH,
        default: Value("false"),
        description: "With `true`, a move to another address [does not \
                      wait](../guides/change-the-address.md#when-it-waits) for a Node that is off.",
    },
    Annotation {
        names: &["backup-continuous"],
        syntax: TRUTH,
        default: Value("true"),
        description: "With `false`, a schedule has no [continuous \
                      backup](../guides/back-up.md#continuous-backup). It needs `backup-to`.",
    },
    Annotation {
        names: &["trusted-secrets"],
        syntax: TRUTH,
        default: Value("false"),
        description: "With `true`, the audit webhook's kubeconfig may run a program, and \
                      `backup-credentials` may set any variable and fall back on the node's \
                      role. HostedCluster only.",
    },
    Annotation {
        names: &[
            "rotate-admin",
            "rotate-authorities",
            "rotate-certificates",
            "rotate-signing-key",
        ],
        syntax: Count,
        default: DefaultValue::None,
        description: "Each new number, such as the Unix time, asks for one \
                      [rotation](../guides/rotate-keys.md).",
    },
    Annotation {
        names: &["rotate-encryption-key", "rotate-join"],
        syntax: Count,
        default: DefaultValue::None,
        description: "Each number that is higher than those before it asks for one rotation.",
    },
    Annotation {
        names: &["cut-off-authorities", "cut-off-signing-key"],
        syntax: Count,
        default: DefaultValue::None,
        description: "A rotation with this number or a lower one [does not \
                      wait](../guides/rotate-keys.md#cut-off-stragglers) for those who still use \
                      the old key. One that nobody asked for has the Unix time of its start.",
    },
    Annotation {
        names: &["gateway-port"],
        syntax: Count,
        default: Depends("The listener's"),
        description: "The port that clients dial, where a load balancer in front of the Gateway \
                      has another than the listener. It needs `gateway`.",
    },
    Annotation {
        names: &["gateway"],
        syntax: Text,
        default: DefaultValue::None,
        description: "`NAMESPACE/NAME` or `NAMESPACE/NAME/LISTENER`. Each service of the type \
                      `Route` becomes a TLSRoute on this \
                      [Gateway](../guides/publish-clusters.md#share-a-gateway).",
    },
    Annotation {
        names: &["load-balancer-annotations"],
        syntax: Text,
        default: DefaultValue::None,
        description: "Annotations for the load balancers' Services, one `KEY=VALUE` on each line.",
    },
    Annotation {
        names: &["load-balancer-class"],
        syntax: Text,
        default: Depends("The management cluster's"),
        description: "The `loadBalancerClass` of those Services, which Kubernetes lets nobody \
                      change.",
    },
    Annotation {
        names: &["services"],
        syntax: Text,
        default: Depends("`spec.services`"),
        description: "A list in YAML or JSON that takes the place of `spec.services`, and so \
                      [moves](../guides/change-the-address.md) the cluster. HostedCluster only.",
    },
    Annotation {
        names: &["move-overlap"],
        syntax: Text,
        default: Value("24h"),
        description: "How long a former address is still served once the workers have left it, \
                      up to `2160h`.",
    },
    Annotation {
        names: &["kms-plugins"],
        syntax: Text,
        default: DefaultValue::None,
        description: "A list in YAML or JSON of up to four [KMS \
                      plug-ins](../guides/encrypt-with-kms.md), which run beside the API server.",
    },
    Annotation {
        names: &["join-tokens"],
        syntax: Text,
        default: DefaultValue::None,
        description: "The requests of `hostplane join-command`, in JSON. They hold no secret.",
    },
    Annotation {
        names: &["backup-keep"],
        syntax: Count,
        default: Value("48"),
        description: "How many scheduled backups are kept, from 1 to 1000. It needs \
                      `backup-to`.",
    },
    Annotation {
        names: &["image"],
        syntax: Text,
        default: Depends("The operator's, when it first sees the control plane"),
        description: "The pin: the Hostplane image that the pods run. It must be no older than \
                      the operator. [`hostplane repin`](../guides/upgrade.md#upgrade-hostplane) \
                      usually moves it.",
    },
    Annotation {
        names: &["manifests"],
        syntax: Text,
        default: DefaultValue::None,
        description: "Up to 16 ConfigMaps in the HostedCluster's namespace, with commas between \
            them, whose [manifests](guest.md#your-manifests) are applied to the guest.",
    },
    Annotation {
        names: &["kubelet-base-url"],
        syntax: Text,
        default: Depends("The operator's flag, or `https://dl.k8s.io/release`"),
        description: "Where workers download the kubelet. It is an HTTP or HTTPS URL without \
                      credentials, query or fragment.",
    },
    Annotation {
        names: &["cni-plugins-base-url"],
        syntax: Text,
        default: Depends(
            "The operator's flag, or `https://github.com/containernetworking/plugins/releases/download`",
        ),
        description: "Where workers download the CNI plug-ins, like `kubelet-base-url`.",
    },
    Annotation {
        names: &["cni-plugins-version"],
        syntax: Text,
        default: Depends("`v1.9.1`, or `v1.8.0` before Kubernetes 1.36"),
        description: "The version of the CNI plug-ins.",
    },
    Annotation {
        names: &["bootstrap-lifetime"],
        syntax: Text,
        default: Value("24h"),
        description: "How long a new worker's credential for joining lasts, from `10s` to \
                      `720h`.",
    },
    Annotation {
        names: &["recovery-after"],
        syntax: Text,
        default: Value("5m"),
        description: "How long an automatic recovery waits for the data to come back, from `10s` \
                      to `168h`.",
    },
    Annotation {
        names: &["etcd-volume-size"],
        syntax: Text,
        default: Depends("By `spec.etcd`"),
        description: "The size to which etcd's volumes [grow](../guides/grow-a-cluster.md), such \
                      as `16Gi`. They never shrink.",
    },
    Annotation {
        names: &["aws-identity"],
        syntax: Text,
        default: Depends("The provider's own"),
        description: "The AWSClusterRoleIdentity under which the cluster's machines are made. \
                      HostedCluster only.",
    },
    Annotation {
        names: &["confirm-deletion"],
        syntax: Text,
        default: DefaultValue::None,
        description: "Set it to the cluster's name to [allow the \
                      deletion](../guides/delete-a-cluster.md) of the object that has it. It is \
                      not passed on to the control plane.",
    },
    Annotation {
        names: &["backup-to"],
        syntax: Text,
        default: DefaultValue::None,
        description: "Starts [scheduled backups](../guides/back-up.md#schedule-backups) to a \
                      bucket, such as `s3://BUCKET/PREFIX`, or to `pvc://CLAIM` for a claim in \
                      the HostedCluster's namespace. HostedCluster only.",
    },
    Annotation {
        names: &["backup-schedule"],
        syntax: Text,
        default: Depends("Hourly, at a minute that follows from the name"),
        description: "A CronJob's schedule, in UTC. It needs `backup-to`.",
    },
    Annotation {
        names: &["backup-credentials"],
        syntax: Text,
        default: DefaultValue::None,
        description: "A Secret in the HostedCluster's namespace, whose entries become the \
                      backup job's variables. It needs `backup-to`.",
    },
    Annotation {
        names: &["keys"],
        syntax: Text,
        default: Recorded,
        description: "The [keys that are never made again](../concepts/keys.md). The \
                      HostedCluster keeps a copy of this record.",
    },
    Annotation {
        names: &["node-ports"],
        syntax: Text,
        default: Recorded,
        description: "`SERVICE=PORT,...`: the ports on which deleted Services come back. The \
                      HostedCluster keeps a copy of this record.",
    },
    Annotation {
        names: &["addresses"],
        syntax: Text,
        default: Recorded,
        description: "On a HostedControlPlane: the ways in which it is published, and how far a \
                      move has come, in JSON.",
    },
    Annotation {
        names: &["completed"],
        syntax: Text,
        default: Recorded,
        description: "The last rotations and the pin that have been carried out, in JSON. The \
                      commands wait for it. The HostedCluster keeps a copy of this record.",
    },
    Annotation {
        names: &["held-by"],
        syntax: Text,
        default: Recorded,
        description: "While an update waits for the pin, this names the operator and a hash of \
                      what it would plan.",
    },
]);

/// The annotations of a NodePool.
pub const OF_POOL: Table = Table(&[
    Annotation {
        names: &["metadata-hops"],
        syntax: OneOf(&["1", "2"]),
        default: Depends("1 for a new Kubernetes pool, 2 for OpenShift"),
        description: "On AWS, `2` lets pods reach the instance's metadata.",
    },
    Annotation {
        names: &["user-data-format"],
        syntax: OneOf(&UserDataFormat::NAMES),
        default: Value("ignition"),
        description: "The [format](ignition.md#formats) of the user data. A change replaces the \
                      machines that Cluster API has made. OpenShift and the Agent platform take \
                      only `ignition`.",
    },
    Annotation {
        names: &["user-data"],
        syntax: Text,
        default: Recorded,
        description: "The name of the Secret with which new machines boot.",
    },
    Annotation {
        names: &["adopted-hashes"],
        syntax: Text,
        default: Recorded,
        description: "The names that were kept from HyperShift, in case their Secret is \
                      deleted.",
    },
    Annotation {
        names: &["rotate-join"],
        syntax: Text,
        default: Recorded,
        description: "The last `join` rotation that the pool has followed. Its token Secrets \
                      and its credential have it too.",
    },
]);
