//! The fields of clusters and pools that the commands read. Any operator may have written them.

use hostplane_api::control_plane::{Endpoint, Etcd, LocalReference};
use hostplane_api::hosted_cluster::VersionStatus;
use hostplane_engine::Live;
use serde::Deserialize;

/// A HostedCluster or a HostedControlPlane. The fields that a kind lacks are empty.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Cluster {
    pub spec: ClusterSpec,
    pub status: ClusterStatus,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ClusterSpec {
    pub etcd: Option<Etcd>,
    pub release: Release,
    pub secret_encryption: Option<SecretEncryption>,
    pub service_account_signing_key: Option<LocalReference>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Release {
    pub image: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct SecretEncryption {
    pub aescbc: AesCbc,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AesCbc {
    pub active_key: Option<LocalReference>,
    pub backup_key: Option<LocalReference>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ClusterStatus {
    pub kubeconfig: Option<LocalReference>,
    pub version: VersionStatus,
    pub control_plane_endpoint: Endpoint,
    pub node_count: Option<u64>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Pool {
    pub spec: PoolSpec,
    pub status: PoolStatus,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PoolSpec {
    pub cluster_name: String,
    pub platform: Platform,
    pub replicas: u64,
    pub auto_scaling: Option<AutoScaling>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Platform {
    #[serde(rename = "type")]
    pub kind: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct AutoScaling {
    pub min: u64,
    pub max: u64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct PoolStatus {
    pub replicas: u64,
    pub version: String,
}

/// The name of the pool's HostedCluster.
pub fn cluster_of(pool: &Live) -> String {
    pool.view::<Pool>().spec.cluster_name
}
