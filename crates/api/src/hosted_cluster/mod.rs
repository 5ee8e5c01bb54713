//! HostedCluster. Doc comments in this module become the descriptions in the CRD.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::control_plane::{
    AvailabilityPolicy, Capabilities, Configuration, Dns, Endpoint, Etcd, LocalReference,
    Networking, Platform, PublishedService, SecretEncryption,
};
use crate::schema::{immutable, immutable_once_set, keyed_by_type, services_stay};
use crate::{Condition, hypershift};

/// On a control plane and on its namespace: the HostedCluster, as `NAMESPACE/NAME`.
pub const CLUSTER: &str = hypershift!("cluster");
/// Says which operator takes a HostedCluster and its NodePools.
pub const SCOPE: &str = hypershift!("scope");

pub fn control_plane_namespace(namespace: &str, name: &str) -> String {
    format!("{namespace}-{}", name.replace('.', "-"))
}

/// Empty without the annotation.
pub fn scope(object: &Value) -> &str {
    object["metadata"]["annotations"][SCOPE]
        .as_str()
        .unwrap_or_default()
}

/// A cluster whose control plane runs as pods of this one. Most fields are those of
/// HostedControlPlane, and name Secrets and ConfigMaps in the HostedCluster's own namespace.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = services_stay)]
pub struct Spec {
    /// REPOSITORY/kube-apiserver:vX.Y.Z, or an OpenShift release.
    pub release: ReleaseImage,
    /// Replaces release for the pods of the control plane.
    pub control_plane_release: Option<ReleaseImage>,
    /// The Secret with which pods and workers pull their images.
    pub pull_secret: LocalReference,
    /// The Secret whose entry "id_rsa.pub" holds the workers' public SSH keys.
    pub ssh_key: Option<LocalReference>,
    /// A ConfigMap whose entry "ca-bundle.crt" holds further authorities for workers to trust.
    pub additional_trust_bundle: Option<LocalReference>,
    /// A short name that is unique to the cluster. The operator makes one up if it is missing.
    #[serde(default, rename = "infraID")]
    #[schemars(transform = immutable_once_set)]
    pub infra_id: String,
    /// A UUID. The operator makes one up if it is missing.
    #[serde(default, rename = "clusterID")]
    #[schemars(transform = immutable_once_set)]
    pub cluster_id: String,
    /// The issuer of service account tokens.
    #[serde(rename = "issuerURL")]
    #[schemars(transform = immutable, extend("x-default" = "https://kubernetes.default.svc"))]
    pub issuer_url: Option<String>,
    pub platform: Platform,
    pub dns: Option<Dns>,
    #[serde(default)]
    #[schemars(extend("x-default" = {}))]
    pub networking: Networking,
    /// How each service is published. APIServer is required; workers also need Ignition, and
    /// Konnectivity unless the API server can reach them directly.
    #[schemars(length(max = 6))]
    pub services: Vec<PublishedService>,
    #[schemars(extend("x-default" = {
        "managementType": "Managed",
        "managed": { "storage": { "type": "PersistentVolume", "persistentVolume": { "size": "8Gi" } } },
    }))]
    pub etcd: Option<Etcd>,
    /// HighlyAvailable runs three etcd members and API servers, and two of each other workload.
    #[schemars(transform = immutable, extend("x-default" = "HighlyAvailable"))]
    pub controller_availability_policy: Option<AvailabilityPolicy>,
    /// The same choice for add-ons on the workers.
    #[schemars(extend("x-default" = "SingleReplica"))]
    pub infrastructure_availability_policy: Option<AvailabilityPolicy>,
    /// A Secret whose entry "key" signs service account tokens. It is read once, at creation.
    pub service_account_signing_key: Option<LocalReference>,
    /// A Secret whose entry "webhook-kubeconfig" says where to send audit events.
    pub audit_webhook: Option<LocalReference>,
    pub configuration: Option<Configuration>,
    /// The keys that encrypt Secrets in etcd. Without it, a generated key does.
    pub secret_encryption: Option<SecretEncryption>,
    /// "true", or an RFC 3339 time until which nothing but the status is written.
    pub paused_until: Option<String>,
    /// Optional parts of OpenShift.
    #[schemars(transform = immutable, extend("x-default" = {}))]
    pub capabilities: Option<Capabilities>,
    /// Where OpenShift's operator catalogs run.
    #[schemars(transform = immutable, extend("x-default" = "management"))]
    pub olm_catalog_placement: Option<String>,
    /// For OpenShift only.
    #[schemars(transform = immutable)]
    pub fips: Option<bool>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct ReleaseImage {
    /// The image reference.
    pub image: String,
}

/// It also holds the control plane's `version`, `controlPlaneVersion` and `platform`.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    /// The Secret whose entry "kubeconfig" is the administrator's.
    pub kubeconfig: Option<LocalReference>,
    /// Where clients reach the API server.
    pub control_plane_endpoint: Option<Endpoint>,
    /// Where booting workers fetch their configuration: HOST or HOST:PORT.
    pub ignition_endpoint: Option<String>,
    /// The processor architecture of the release, or Multi.
    pub payload_arch: Option<String>,
    #[schemars(transform = keyed_by_type)]
    pub conditions: Vec<Condition>,
}

/// A condition: the provider's cluster object says that the cloud is ready for machines.
pub const CLOUD_INFRASTRUCTURE: &str = "CloudInfrastructureReady";
