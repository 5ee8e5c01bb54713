//! What the provider reads of Clusters and HostedClusters.

use hostplane_api::control_plane::{Endpoint, LocalReference};
use hostplane_api::control_plane_provider::{GROUP, KIND, Spec};
use hostplane_api::hosted_cluster;
use serde::Deserialize;

/// Cluster API's label for all that belongs to a Cluster. On a HostedCluster, it hands that over.
pub const CLUSTER_NAME: &str = "cluster.x-k8s.io/cluster-name";

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ControlPlane {
    pub spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Cluster {
    pub spec: ClusterSpec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ClusterSpec {
    pub paused: bool,
    pub cluster_network: ClusterNetwork,
    pub control_plane_endpoint: Option<Endpoint>,
    control_plane_ref: Reference,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ClusterNetwork {
    pub pods: Ranges,
    pub services: Ranges,
    pub service_domain: Option<String>,
    pub api_server_port: Option<u16>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Ranges {
    pub cidr_blocks: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Reference {
    api_group: String,
    kind: String,
    name: String,
}

impl Cluster {
    /// The name of its control plane, if that is one of ours.
    pub fn control_plane(&self) -> Option<&str> {
        let reference = &self.spec.control_plane_ref;
        (reference.api_group == GROUP && reference.kind == KIND).then_some(&reference.name)
    }
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct HostedCluster {
    pub spec: HostedClusterSpec,
    pub status: hosted_cluster::Status,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct HostedClusterSpec {
    pub pull_secret: LocalReference,
    /// It is only passed on.
    pub services: serde_json::Value,
    #[serde(rename = "kubeAPIServerDNSName")]
    pub api_server_dns_name: String,
}
