//! What the controllers tell ignition-server and the guest's configuration about workers.
//!
//! All of these objects are in the control plane's namespace. Newer operators write them for older
//! pods, so a field may be added but never removed.

use std::collections::BTreeMap;
use std::net::IpAddr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::hypershift;

/// As an annotation on what belongs to a pool: `NAMESPACE/NAME`. As a label on Nodes and
/// ConfigMaps: the name alone.
pub const NODE_POOL: &str = hypershift!("nodePool");
/// On a Machine: the taints that its Node is to have. Its labels with the prefix go to the Node, without it.
pub const MACHINE_TAINTS: &str = hypershift!("nodePoolTaints");
pub const MACHINE_LABEL_PREFIX: &str = "managed.hypershift.openshift.io.";
/// On a MachineSet, for the program that updates its nodes in place.
pub const TARGET_CONFIG_VERSION: &str = hypershift!("nodePoolTargetConfigVersion");
pub const MAX_UNAVAILABLE: &str = hypershift!("nodePoolMaxUnavailable");
/// The same, from that program.
pub const UPGRADE_RUNS: &str = hypershift!("nodePoolUpgradeInProgressTrue");
pub const UPGRADE_FAILED: &str = hypershift!("nodePoolUpgradeInProgressFalse");
/// On a HostedCluster: the image of OpenShift's control plane operator, in place of the release's.
pub const OPERATOR_IMAGE: &str = hypershift!("control-plane-operator-image");
/// The entry that holds either kind of settings, as JSON.
pub const SETTINGS_ENTRY: &str = "settings.json";

/// What all workers of a Kubernetes cluster share. The control plane's controller writes it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ClusterSettings {
    /// The published address of the API server.
    pub api_server: crate::control_plane::Endpoint,
    /// The API server is behind a router, which needs its name in the TLS handshake.
    pub api_server_is_routed: bool,
    /// Leads pods to a routed API server, although they send no name that the router knows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub api_server_proxy: Option<crate::guest::ApiServerProxy>,
    /// Where agents reach the tunnel, if it is published.
    pub tunnel: Option<crate::control_plane::Endpoint>,
    /// The addresses of the DNS Service, one for each IP family.
    pub dns_addresses: Vec<IpAddr>,
    pub pod_networks: Vec<String>,
    /// The Secret whose entry `id_rsa.pub` holds SSH keys, one on each line.
    pub ssh_key_secret: Option<String>,
    /// The Secret whose entry `.dockerconfigjson` lets workers pull images.
    pub pull_secret: Option<String>,
    /// Holds `vVERSION/bin/linux/ARCH/kubelet`, and the same with `.sha256`.
    pub kubelet_base_url: String,
    /// Holds `VERSION/cni-plugins-linux-ARCH-VERSION.tgz`, and the same with `.sha256`.
    pub cni_plugins_base_url: String,
    /// With its leading `v`.
    pub cni_plugins_version: String,
    /// The add-ons that are wanted, each with its image.
    pub add_ons: BTreeMap<AddOn, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub flannel: Option<crate::guest::FlannelImages>,
    /// Its image.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metrics_server: Option<String>,
    /// The ConfigMaps with the owner's manifests, without [`crate::guest::MANIFESTS_PREFIX`].
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub manifests: Vec<String>,
    /// The agent's image is the user's choice and not our own, so its entry point is the agent.
    pub tunnel_agent_is_overridden: bool,
    /// Nodes get their provider ID, by which Cluster API finds them, from a cloud controller manager.
    pub has_cloud_controller: bool,
    /// Whose names for its machines the Nodes take.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cloud: Option<Cloud>,
    /// In place of the one of each pool's release.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sandbox_image: Option<String>,
    /// Whether add-ons should survive the loss of a worker.
    pub highly_available: bool,
    /// Each pool has a credential of its own for joining.
    pub has_pool_credentials: bool,
    /// An add-on that reads its pod's authorities only at its start restarts when this changes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key_stage: Option<String>,
    /// Credentials of any other are revoked.
    pub join_generation: u64,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub token_requests: Vec<crate::join::TokenRequest>,
    /// The control plane's version, without a leading `v`.
    pub kubernetes_version: String,
    /// The ConfigMaps with the authorities that kubeadm gives to a kubelet.
    pub discovery_authorities: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub feature_gates: Option<FeatureGates>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proxy: Option<Proxy>,
    /// By `HOST[:PORT]`, or [`Registry::OTHERS`].
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub registries: BTreeMap<String, Registry>,
    /// The ConfigMap with the authorities of registries.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub registry_authorities: Option<String>,
    /// The ConfigMap with those of the proxy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proxy_authorities: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Cloud {
    Aws,
    Azure,
    KubeVirt,
    OpenStack,
    PowerVs,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct FeatureGates {
    /// Of the control plane's Kubernetes. A program of another may not know the gates, and would exit.
    pub minor: u32,
    pub gates: BTreeMap<String, bool>,
}

/// No text of it holds a quote or a control character. One of the URLs may be empty.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct Proxy {
    pub http: String,
    pub https: String,
    pub exempt: Vec<String>,
}

/// How workers pull the images of one registry.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Registry {
    /// `HOST[:PORT][/PREFIX]`, under which an image has the same path as here.
    pub mirrors: Vec<String>,
    pub is_blocked: bool,
    pub is_insecure: bool,
}

impl Registry {
    /// As containerd names the settings of every registry that has none.
    pub const OTHERS: &str = "_default";
}

/// A condition of a Kubernetes control plane, from hosted-cluster-config-operator: no Node has an
/// address of the service network or the pod network.
pub const NODE_ADDRESSES_VALID: &str = "NodeAddressesValid";

/// What the Nodes of one Kubernetes pool report. It is the annotation [`Self::ANNOTATION`] of the pool's ConfigMap.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default)]
pub struct NodeHealth {
    pub total: u16,
    pub ready: u16,
    /// The first Node that is not Ready, and why.
    pub cause: String,
    /// That Node lacks a pod network.
    pub lacks_network: bool,
}

impl NodeHealth {
    pub const ANNOTATION: &str = "hostplane.dev/nodes";
    /// A condition of a Kubernetes control plane, from hosted-cluster-config-operator.
    pub const CONDITION: &str = "NodesReady";

    /// The reason and the message of a condition, unless every Node is Ready.
    pub fn complaint(&self) -> Option<(&'static str, String)> {
        let Self {
            total,
            ready,
            cause,
            lacks_network,
        } = self;
        let reason = if *lacks_network {
            "NoPodNetwork"
        } else {
            "NodesNotReady"
        };
        (ready < total).then(|| {
            (
                reason,
                format!("{ready} of {total} Nodes are Ready; {cause}"),
            )
        })
    }
}

impl ClusterSettings {
    pub const CONFIG_MAP: &str = "worker-settings";
}

/// An older pod could not read settings with a further variant, so a new add-on gets a field of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub enum AddOn {
    #[serde(rename = "coredns")]
    CoreDns,
    #[serde(rename = "kube-proxy")]
    KubeProxy,
    #[serde(rename = "konnectivity-agent")]
    TunnelAgent,
}

/// What the Nodes of one Kubernetes pool carry. The NodePool controller writes it. It is no part
/// of any hash, so a change replaces no node.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default)]
pub struct PoolSettings {
    pub labels: BTreeMap<String, String>,
    pub taints: Vec<Taint>,
}

impl PoolSettings {
    pub fn config_map(pool: &str) -> String {
        format!("nodepool-{pool}")
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub struct Taint {
    /// Its key.
    pub key: String,
    /// Its value.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub value: String,
    /// What it does to pods that do not tolerate it.
    pub effect: TaintEffect,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum TaintEffect {
    NoSchedule,
    PreferNoSchedule,
    NoExecute,
}

/// The Secret `token-POOL-HASH`, which the NodePool controller and ignition-server both write.
pub mod token {
    use crate::hypershift;

    pub const TOKEN: &str = "token";
    pub const OLD_TOKEN: &str = "old_token";
    pub const RELEASE: &str = "release";
    pub const CONFIG: &str = "config";
    /// Only for a Kubernetes release: `amd64`, `arm64`, `ppc64le` or `s390x`.
    pub const ARCH: &str = "arch";
    /// The pool's format of user data, unless that is Ignition.
    pub const FORMAT: &str = "format";
    /// ignition-server repeats [`FORMAT`] here once it serves that. An older one never does.
    pub const SERVED_FORMAT: &str = "served-format";
    pub const PULL_SECRET_HASH: &str = "pull-secret-hash";
    pub const TRUST_BUNDLE_HASH: &str = "additional-trust-bundle-hash";
    pub const CONFIGURATION_HASH: &str = "hc-configuration-hash";
    pub const PAYLOAD: &str = "payload";
    pub const REASON: &str = "reason";
    pub const MESSAGE: &str = "message";

    pub const IS_TOKEN: &str = hypershift!("ignition-config");
    pub const UPGRADE_TYPE: &str = hypershift!("node-pool-upgrade-type");
    pub const GENERATED_AT: &str = hypershift!("last-token-generation-time");
    pub const EXPIRES_AT: &str = hypershift!("ignition-token-expiration-timestamp");
    pub const REACHED: &str = hypershift!("ignition-reached");
}
