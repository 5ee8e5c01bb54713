//! The fields that several controllers read of Nodes, Machines and the control plane.

use hostplane_api::control_plane::Capabilities;
use hostplane_engine::Live;
use serde::{Deserialize, Serialize};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Node {
    pub spec: NodeSpec,
    pub status: NodeStatus,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeSpec {
    pub unschedulable: bool,
    pub taints: Vec<NodeTaint>,
}

/// It has every field, so it can be written back.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeTaint {
    pub key: String,
    pub value: Option<String>,
    pub effect: String,
    pub time_added: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeStatus {
    pub addresses: Vec<Address>,
    pub node_info: NodeInfo,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeInfo {
    pub kubelet_version: String,
}

/// Of a Node or a Machine.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Address {
    #[serde(rename = "type")]
    pub kind: String,
    pub address: String,
}

/// Cluster API's.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Machine {
    pub spec: MachineSpec,
    pub status: MachineStatus,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct MachineSpec {
    pub infrastructure_ref: Reference,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct MachineStatus {
    pub node_ref: Reference,
    pub phase: String,
    pub addresses: Vec<Address>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Reference {
    pub name: String,
}

impl Machine {
    pub fn node(&self) -> Option<&str> {
        Some(self.status.node_ref.name.as_str()).filter(|name| !name.is_empty())
    }
}

/// An object's spec alone.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct WithSpec<T> {
    pub spec: T,
}

/// An object's status alone.
#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct WithStatus<T> {
    pub status: T,
}

/// Fields of the control plane that count even while the rest of its spec is invalid.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ClusterSpec {
    pub release_image: String,
    capabilities: Capabilities,
    platform: Platform,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Platform {
    #[serde(rename = "type")]
    kind: String,
    kubevirt: KubeVirt,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct KubeVirt {
    base_domain_passthrough: bool,
    #[serde(rename = "generateID")]
    generate_id: String,
    credentials: KubeVirtCredentials,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct KubeVirtCredentials {
    infra_namespace: Option<String>,
}

impl ClusterSpec {
    pub fn of(control_plane: &Live) -> Self {
        control_plane.view::<WithSpec<Self>>().spec
    }

    /// Whether the cluster has a capability, such as `Ingress`.
    pub fn has(&self, capability: &str) -> bool {
        self.capabilities
            .disabled
            .iter()
            .all(|name| name != capability)
    }

    /// Whether the guest's applications are reached through the router of the cluster that hosts its machines.
    pub fn passes_through(&self) -> bool {
        self.platform.kind == "KubeVirt" && self.platform.kubevirt.base_domain_passthrough
    }

    /// The name of the `service` or the `route` for that.
    pub fn passthrough(&self, what: &str) -> String {
        format!(
            "default-ingress-passthrough-{what}-{}",
            self.platform.kubevirt.generate_id
        )
    }

    /// Where KubeVirt's virtual machines are, if not in the control plane's namespace.
    pub fn kubevirt_namespace(&self) -> Option<&str> {
        self.platform
            .kubevirt
            .credentials
            .infra_namespace
            .as_deref()
    }
}
