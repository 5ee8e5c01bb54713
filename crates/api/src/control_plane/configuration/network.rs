//! OpenShift's network settings.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::control_plane::Toleration;
use crate::field::is_default;

/// `spec.configuration.network`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct NetworkConfiguration {
    /// See spec.networking.
    #[serde(skip_serializing_if = "is_default")]
    pub cluster_network: Vec<ClusterNetworkEntry>,
    /// See spec.networking.
    #[serde(skip_serializing_if = "is_default")]
    pub network_type: String,
    /// See spec.networking.
    #[serde(skip_serializing_if = "is_default")]
    pub service_network: Vec<String>,
    /// The externalIPs that Services may have.
    #[serde(rename = "externalIP", skip_serializing_if = "is_default")]
    pub external_ip: Option<ExternalIp>,
    /// The pods that check the network.
    #[serde(skip_serializing_if = "is_default")]
    pub network_diagnostics: Option<NetworkDiagnostics>,
    /// Such as 30000-32767.
    #[serde(skip_serializing_if = "is_default")]
    pub service_node_port_range: String,
}

/// `spec.configuration.network.clusterNetwork[]`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ClusterNetworkEntry {
    /// A range.
    #[serde(skip_serializing_if = "is_default")]
    pub cidr: String,
    /// The prefix length of each node's share.
    #[serde(skip_serializing_if = "is_default")]
    pub host_prefix: Option<i64>,
}

/// `spec.configuration.network.externalIP`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ExternalIp {
    /// Ranges from which they are handed out.
    #[serde(rename = "autoAssignCIDRs", skip_serializing_if = "is_default")]
    pub auto_assign_cidrs: Vec<String>,
    /// Those that users may choose.
    #[serde(skip_serializing_if = "is_default")]
    pub policy: Option<ExternalIpPolicy>,
}

/// `spec.configuration.network.externalIP.policy`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ExternalIpPolicy {
    /// These ranges.
    #[serde(rename = "allowedCIDRs", skip_serializing_if = "is_default")]
    pub allowed_cidrs: Vec<String>,
    /// But not these.
    #[serde(rename = "rejectedCIDRs", skip_serializing_if = "is_default")]
    pub rejected_cidrs: Vec<String>,
}

/// `spec.configuration.network.networkDiagnostics`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct NetworkDiagnostics {
    /// All or Disabled.
    #[serde(skip_serializing_if = "is_default")]
    pub mode: String,
    /// Those that connect.
    #[serde(skip_serializing_if = "is_default")]
    pub source_placement: Option<Placement>,
    /// Those that answer.
    #[serde(skip_serializing_if = "is_default")]
    pub target_placement: Option<Placement>,
}

/// `spec.configuration.network.networkDiagnostics.sourcePlacement`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Placement {
    /// The nodes on which they may run.
    #[serde(skip_serializing_if = "is_default")]
    pub node_selector: BTreeMap<String, String>,
    /// The taints that they tolerate.
    #[serde(skip_serializing_if = "is_default")]
    pub tolerations: Vec<Toleration>,
}
