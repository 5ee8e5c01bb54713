//! A HostedCluster. A fault in its spec is its own controller's to report, and stops no pool.

use hostplane_api::control_plane::{Capabilities, LocalReference};
use hostplane_api::hosted_cluster::{PlatformStatus, VersionUpdate};
use hostplane_api::views::read;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::Platform;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct HostedCluster {
    pub spec: ClusterSpec,
    pub status: ClusterStatus,
}

impl HostedCluster {
    pub fn platform(&self) -> Platform {
        read(&self.spec.platform)
    }

    pub fn configuration(&self) -> NodeConfiguration {
        read(&self.spec.configuration)
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ClusterSpec {
    pub release: ReleaseImage,
    pub control_plane_release: ReleaseImage,
    #[serde(rename = "infraID")]
    pub infra_id: String,
    pub pull_secret: LocalReference,
    pub additional_trust_bundle: LocalReference,
    pub capabilities: Capabilities,
    pub image_content_sources: Vec<IgnoredAny>,
    pub networking: Networking,
    pub services: Vec<Service>,
    /// As it was written. The platform's module checks its own block.
    pub platform: Value,
    /// As it was written, since it is hashed whole.
    pub configuration: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ReleaseImage {
    pub image: Option<String>,
}

impl ReleaseImage {
    pub fn image(&self) -> &str {
        self.image.as_deref().unwrap_or_default()
    }
}

/// The parts of `spec.configuration` that reach the nodes, as they were written.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeConfiguration {
    pub proxy: Value,
    pub image: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Networking {
    pub cluster_network: Vec<Range>,
    pub service_network: Vec<Range>,
    pub network_type: String,
    pub api_server: ApiServer,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Range {
    pub cidr: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ApiServer {
    pub advertise_address: Option<String>,
    pub port: Option<u16>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Service {
    pub service: String,
    pub service_publishing_strategy: Strategy,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Strategy {
    #[serde(rename = "type")]
    pub method: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ClusterStatus {
    pub kubeconfig: Option<LocalReference>,
    pub ignition_endpoint: String,
    pub payload_arch: String,
    pub version: Versions,
    pub platform: PlatformStatus,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Versions {
    pub desired: VersionUpdate,
    /// Newest first.
    pub history: Vec<VersionUpdate>,
}
