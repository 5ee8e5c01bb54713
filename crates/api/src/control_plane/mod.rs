//! HostedControlPlane. Doc comments in this module become the descriptions in the CRD.

mod autoscaling;
mod configuration;
mod encryption;
mod etcd;
mod network;
mod operators;
mod platform;
mod selector;
mod status;
mod workers;

use std::collections::BTreeMap;

pub use autoscaling::*;
pub use configuration::*;
pub use encryption::*;
pub use etcd::*;
pub use network::*;
pub use operators::*;
pub use platform::*;
use schemars::JsonSchema;
pub use selector::*;
use serde::{Deserialize, Serialize};
pub use status::*;
pub use workers::*;

use crate::field::is_default;
use crate::schema::{bare, immutable};
use crate::words::words;

/// The control plane that should run in this namespace.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Spec {
    /// REPOSITORY/kube-apiserver:vX.Y.Z with the other images beside it, or a release of OpenShift.
    pub release_image: String,
    /// Replaces releaseImage for the pods of the control plane.
    #[serde(skip_serializing_if = "is_default")]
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
    #[serde(rename = "clusterID", skip_serializing_if = "is_default")]
    pub cluster_id: Option<String>,
    pub platform: Platform,
    /// OpenShift: where the cluster's names are.
    pub dns: Dns,
    /// The cluster's address ranges, and the way to its API server.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(extend("x-default" = {}))]
    pub networking: Networking,
    /// The Secret with the workers' public SSH key.
    pub ssh_key: LocalReference,
    /// A Secret whose entry "key" signs service account tokens. It is read once, at creation.
    #[serde(skip_serializing_if = "is_default")]
    pub service_account_signing_key: Option<LocalReference>,
    /// HighlyAvailable runs three etcd members and API servers, and two of each other workload.
    #[serde(default)]
    #[schemars(transform = immutable, extend("x-default" = "HighlyAvailable"))]
    pub controller_availability_policy: AvailabilityPolicy,
    /// The same choice for workloads on the workers.
    #[schemars(extend("x-default" = "SingleReplica"))]
    #[serde(skip_serializing_if = "is_default")]
    pub infrastructure_availability_policy: Option<AvailabilityPolicy>,
    /// Where to write the administrator's kubeconfig, in place of admin-kubeconfig.
    #[serde(skip_serializing_if = "is_default")]
    pub kubeconfig: Option<SecretEntry>,
    /// A further name of the API server, which gets the kubeconfig custom-admin-kubeconfig.
    #[serde(rename = "kubeAPIServerDNSName", skip_serializing_if = "is_default")]
    pub api_server_dns_name: Option<String>,
    /// How each service is published. APIServer is required.
    #[schemars(length(max = 6))]
    pub services: Vec<PublishedService>,
    /// A Secret whose entry "webhook-kubeconfig" says where to send audit events.
    #[serde(skip_serializing_if = "is_default")]
    pub audit_webhook: Option<LocalReference>,
    pub etcd: Etcd,
    #[serde(default, skip_serializing_if = "is_default")]
    pub configuration: Configuration,
    /// Mirrors from which workers pull images.
    #[serde(default, skip_serializing_if = "is_default")]
    pub image_content_sources: Vec<ImageContentSource>,
    /// The keys that encrypt Secrets in etcd. Without it, a generated key does.
    #[serde(skip_serializing_if = "is_default")]
    pub secret_encryption: Option<SecretEncryption>,
    /// "true", or an RFC 3339 time until which nothing but the status is written.
    #[serde(skip_serializing_if = "is_default")]
    pub paused_until: Option<String>,
    /// The nodes on which the pods may run.
    #[serde(default, skip_serializing_if = "is_default")]
    pub node_selector: BTreeMap<String, String>,
    /// Added to every pod.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 25))]
    pub tolerations: Vec<Toleration>,
    /// Added to every pod.
    #[serde(default, skip_serializing_if = "is_default")]
    pub labels: BTreeMap<String, String>,
    /// Optional parts of OpenShift.
    #[schemars(transform = immutable, extend("x-default" = {}))]
    #[serde(skip_serializing_if = "is_default")]
    pub capabilities: Option<Capabilities>,
    /// Where OpenShift's operator catalogs run.
    #[schemars(extend("x-default" = "management"))]
    #[serde(skip_serializing_if = "is_default")]
    pub olm_catalog_placement: Option<String>,
    /// A ConfigMap whose entry "ca-bundle.crt" holds further authorities for workers to trust.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(transform = bare)]
    pub additional_trust_bundle: Option<LocalReference>,
    /// OpenShift: lets Karpenter make the workers. It takes HyperShift's parent operator.
    #[serde(default, skip_serializing_if = "is_default")]
    pub auto_node: Option<AutoNode>,
    /// OpenShift: the settings of the cluster autoscaler.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(transform = bare)]
    pub autoscaling: Option<Autoscaling>,
    /// OpenShift: the channel in which the cluster looks for updates.
    #[serde(default, skip_serializing_if = "is_default")]
    pub channel: String,
    /// OpenShift: workers use validated cryptography only.
    #[serde(default, skip_serializing_if = "is_default")]
    pub fips: Option<bool>,
    /// OpenShift: the URL of the service that recommends updates.
    #[serde(default, skip_serializing_if = "is_default")]
    pub update_service: String,
    /// OpenShift: settings of its operators.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(transform = bare)]
    pub operator_configuration: Option<OperatorConfiguration>,
}

impl Spec {
    /// From the whole object. Unlike [`crate::parse`], it is compiled once and not in each crate.
    pub fn of(object: &serde_json::Value) -> Result<Self, crate::FieldError> {
        crate::parse(object, "spec")
    }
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

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum AvailabilityPolicy {
    #[default]
    HighlyAvailable,
    SingleReplica,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct Capabilities {
    /// Those to add to the usual ones.
    #[schemars(transform = immutable, length(max = 25), inner(length(max = 64)))]
    #[serde(skip_serializing_if = "is_default")]
    pub enabled: Vec<String>,
    /// Those to leave out, such as ImageRegistry or Ingress.
    #[schemars(transform = immutable, length(max = 25), inner(length(max = 64)))]
    #[serde(skip_serializing_if = "is_default")]
    pub disabled: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Toleration {
    /// The taint's key. Empty means any.
    #[serde(skip_serializing_if = "is_default")]
    pub key: Option<String>,
    /// Equal or Exists.
    #[serde(skip_serializing_if = "is_default")]
    pub operator: Option<String>,
    /// The taint's value, for Equal.
    #[serde(skip_serializing_if = "is_default")]
    pub value: Option<String>,
    /// NoSchedule, PreferNoSchedule or NoExecute. Empty means any.
    #[serde(skip_serializing_if = "is_default")]
    pub effect: Option<String>,
    /// How long the pod stays after a NoExecute taint appears.
    #[serde(skip_serializing_if = "is_default")]
    pub toleration_seconds: Option<i64>,
}

/// A block that says something only by being there.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct Empty {}

words! {
    /// Turns a feature on or off.
    Toggle {
        Enabled = "Enabled",
        Disabled = "Disabled",
    }
}
