//! The fields that this controller reads of other objects.

mod cluster_api;
mod hosted_cluster;

use std::collections::BTreeMap;

use hostplane_api::control_plane::LocalReference;
use hostplane_api::node_pool::PlatformStatus;
use hostplane_api::views::{Labels, read};
use serde::Deserialize;
use serde_json::Value;

pub use self::cluster_api::*;
pub use self::hosted_cluster::*;

/// What counts of a pool even while its spec is invalid.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NodePool {
    pub spec: NodePoolSpec,
    pub status: NodePoolStatus,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NodePoolSpec {
    pub cluster_name: String,
    pub arch: String,
    /// As it was written. The platform's module checks its own block.
    pub platform: Value,
    pub config: Vec<LocalReference>,
    pub tuning_config: Vec<LocalReference>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NodePoolStatus {
    pub platform: PlatformStatus,
}

impl NodePool {
    pub fn platform(&self) -> Platform {
        read(&self.spec.platform)
    }
}

/// `spec.platform` of a pool or of a HostedCluster.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Platform {
    #[serde(rename = "type")]
    pub kind: String,
    aws: Access,
    azure: Access,
    gcp: Access,
    ibmcloud: IbmCloud,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Access {
    endpoint_access: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct IbmCloud {
    provider_type: String,
}

impl Platform {
    /// Whether nodes reach the API server within the cloud's own network.
    pub fn is_private(&self) -> bool {
        let block = match self.kind.as_str() {
            "AWS" => &self.aws,
            "Azure" => &self.azure,
            "GCP" => &self.gcp,
            _ => return false,
        };
        matches!(&*block.endpoint_access, "Private" | "PublicAndPrivate")
    }

    /// Whether the user provisions the machines on IBM Cloud.
    pub fn is_upi(&self) -> bool {
        self.ibmcloud.provider_type == "UPI"
    }
}

/// A spec that is compared or checked whole.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct WithSpec {
    pub spec: Value,
}

/// What a YAML document says that it is.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Header {
    pub api_version: String,
    pub kind: String,
    pub metadata: Named,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Named {
    pub name: String,
}

/// The entries of a ConfigMap that are text.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ConfigMap {
    pub data: Labels,
}

/// For a patch of a map in which every key that `is_ours` and is not `wanted` must go.
pub fn exactly(
    wanted: Labels,
    live: &Labels,
    is_ours: impl Fn(&str) -> bool,
) -> BTreeMap<String, Option<String>> {
    let removed = live
        .keys()
        .filter(|key| is_ours(key))
        .map(|key| (key.clone(), None));
    removed
        .chain(wanted.into_iter().map(|(key, value)| (key, Some(value))))
        .collect()
}
