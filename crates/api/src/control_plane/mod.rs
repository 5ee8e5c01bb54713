//! HostedControlPlane. Doc comments in this module become the descriptions in the CRD.

mod configuration;
mod etcd;
mod network;
mod platform;
mod status;
mod workers;

use std::collections::BTreeMap;

pub use configuration::*;
pub use etcd::*;
pub use network::*;
pub use platform::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use status::*;
pub use workers::*;

use crate::schema::immutable;

/// The control plane that should run in this namespace.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Spec {
    /// REPOSITORY/kube-apiserver:vX.Y.Z with the other images beside it, or a release of OpenShift.
    pub release_image: String,
    /// Replaces releaseImage for the pods of the control plane.
    pub control_plane_release_image: Option<String>,
    /// The Secret with which the pods pull their images.
    pub pull_secret: LocalReference,
    /// The issuer of service account tokens.
    #[serde(rename = "issuerURL")]
    pub issuer_url: String,
    /// A short name that is unique to the cluster.
    #[serde(rename = "infraID")]
    pub infra_id: String,
    /// Becomes the label _id of scraped metrics.
    #[serde(rename = "clusterID")]
    pub cluster_id: Option<String>,
    pub platform: Platform,
    pub dns: Dns,
    #[serde(default)]
    #[schemars(extend("x-default" = {}))]
    pub networking: Networking,
    /// The Secret with the workers' public SSH key.
    pub ssh_key: LocalReference,
    /// A Secret whose entry "key" signs service account tokens. It is read once, at creation.
    pub service_account_signing_key: Option<LocalReference>,
    /// HighlyAvailable runs three etcd members and API servers, and two of each other workload.
    #[serde(default)]
    #[schemars(transform = immutable, extend("x-default" = "HighlyAvailable"))]
    pub controller_availability_policy: AvailabilityPolicy,
    /// The same choice for workloads on the workers.
    #[schemars(extend("x-default" = "SingleReplica"))]
    pub infrastructure_availability_policy: Option<AvailabilityPolicy>,
    /// Where to write the administrator's kubeconfig, in place of admin-kubeconfig.
    pub kubeconfig: Option<SecretEntry>,
    /// A further name of the API server, which gets the kubeconfig custom-admin-kubeconfig.
    #[serde(rename = "kubeAPIServerDNSName")]
    pub api_server_dns_name: Option<String>,
    /// How each service is published. APIServer is required.
    #[schemars(length(max = 6))]
    pub services: Vec<PublishedService>,
    /// A Secret whose entry "webhook-kubeconfig" says where to send audit events.
    pub audit_webhook: Option<LocalReference>,
    pub etcd: Etcd,
    #[serde(default)]
    pub configuration: Configuration,
    /// Mirrors from which workers pull images.
    #[serde(default)]
    pub image_content_sources: Vec<ImageContentSource>,
    /// The keys that encrypt Secrets in etcd. Without it, a generated key does.
    pub secret_encryption: Option<SecretEncryption>,
    /// "true", or an RFC 3339 time until which nothing but the status is written.
    pub paused_until: Option<String>,
    /// The nodes on which the pods may run.
    #[serde(default)]
    pub node_selector: BTreeMap<String, String>,
    /// Added to every pod.
    #[serde(default)]
    #[schemars(length(max = 25))]
    pub tolerations: Vec<Toleration>,
    /// Added to every pod.
    #[serde(default)]
    pub labels: BTreeMap<String, String>,
    /// Optional parts of OpenShift.
    #[schemars(transform = immutable, extend("x-default" = {}))]
    pub capabilities: Option<Capabilities>,
    /// Where OpenShift's operator catalogs run.
    #[schemars(extend("x-default" = "management"))]
    pub olm_catalog_placement: Option<String>,
}

/// Names an object in the same namespace.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub struct LocalReference {
    /// Its name, in the same namespace.
    #[serde(default)]
    #[schemars(extend("x-default" = ""))]
    pub name: String,
}

impl LocalReference {
    /// Go clients write an unset reference as an empty name.
    pub fn get(&self) -> Option<&str> {
        Some(self.name.as_str()).filter(|name| !name.is_empty())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub struct SecretEntry {
    /// A Secret.
    pub name: String,
    /// Its entry.
    pub key: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
pub enum AvailabilityPolicy {
    #[default]
    HighlyAvailable,
    SingleReplica,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Capabilities {
    #[schemars(transform = immutable, length(max = 25), inner(length(max = 64)))]
    pub enabled: Vec<String>,
    #[schemars(transform = immutable, length(max = 25), inner(length(max = 64)))]
    pub disabled: Vec<String>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Toleration {
    pub key: Option<String>,
    pub operator: Option<String>,
    pub value: Option<String>,
    pub effect: Option<String>,
    pub toleration_seconds: Option<i64>,
}
