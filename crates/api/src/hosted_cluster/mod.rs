//! HostedCluster. Doc comments in this module become the descriptions in the CRD.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::control_plane::{
    AutoNode, Autoscaling, AvailabilityPolicy, Capabilities, Configuration, Dns, Endpoint, Etcd,
    ImageContentSource, LocalReference, Networking, OperatorConfiguration, Platform,
    PublishedService, Release, SecretEncryption, Toleration,
};
use crate::field::is_default;
use crate::schema::{bare, immutable, immutable_once_set, keyed_by_type, services_stay};
use crate::words::words;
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
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = services_stay)]
pub struct Spec {
    /// REPOSITORY/kube-apiserver:vX.Y.Z, or an OpenShift release.
    pub release: ReleaseImage,
    /// Replaces release for the pods of the control plane.
    #[serde(skip_serializing_if = "is_default")]
    pub control_plane_release: Option<ReleaseImage>,
    /// The Secret with which pods and workers pull their images.
    pub pull_secret: LocalReference,
    /// The Secret whose entry "id_rsa.pub" holds the workers' public SSH keys.
    #[serde(skip_serializing_if = "is_default")]
    pub ssh_key: Option<LocalReference>,
    /// A ConfigMap whose entry "ca-bundle.crt" holds further authorities for workers to trust.
    #[serde(skip_serializing_if = "is_default")]
    pub additional_trust_bundle: Option<LocalReference>,
    /// A short name that is unique to the cluster. The operator makes one up if it is missing.
    #[serde(default, rename = "infraID", skip_serializing_if = "is_default")]
    #[schemars(transform = immutable_once_set)]
    pub infra_id: String,
    /// A UUID. The operator makes one up if it is missing.
    #[serde(default, rename = "clusterID", skip_serializing_if = "is_default")]
    #[schemars(transform = immutable_once_set)]
    pub cluster_id: String,
    /// The issuer of service account tokens.
    #[serde(rename = "issuerURL", skip_serializing_if = "is_default")]
    #[schemars(transform = immutable, extend("x-default" = "https://kubernetes.default.svc"))]
    pub issuer_url: Option<String>,
    pub platform: Platform,
    /// OpenShift: where the cluster's names are.
    #[serde(skip_serializing_if = "is_default")]
    pub dns: Option<Dns>,
    /// The cluster's address ranges, and the way to its API server.
    #[serde(default, skip_serializing_if = "is_default")]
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
    #[serde(skip_serializing_if = "is_default")]
    pub etcd: Option<Etcd>,
    /// HighlyAvailable runs three etcd members and API servers, and two of each other workload.
    #[schemars(transform = immutable, extend("x-default" = "HighlyAvailable"))]
    #[serde(skip_serializing_if = "is_default")]
    pub controller_availability_policy: Option<AvailabilityPolicy>,
    /// The same choice for add-ons on the workers.
    #[schemars(extend("x-default" = "SingleReplica"))]
    #[serde(skip_serializing_if = "is_default")]
    pub infrastructure_availability_policy: Option<AvailabilityPolicy>,
    /// A Secret whose entry "key" signs service account tokens. It is read once, at creation.
    #[serde(skip_serializing_if = "is_default")]
    pub service_account_signing_key: Option<LocalReference>,
    /// A Secret whose entry "webhook-kubeconfig" says where to send audit events.
    #[serde(skip_serializing_if = "is_default")]
    pub audit_webhook: Option<LocalReference>,
    #[serde(skip_serializing_if = "is_default")]
    pub configuration: Option<Configuration>,
    /// The keys that encrypt Secrets in etcd. Without it, a generated key does.
    #[serde(skip_serializing_if = "is_default")]
    pub secret_encryption: Option<SecretEncryption>,
    /// "true", or an RFC 3339 time until which nothing but the status is written.
    #[serde(skip_serializing_if = "is_default")]
    pub paused_until: Option<String>,
    /// Optional parts of OpenShift.
    #[schemars(transform = immutable, extend("x-default" = {}))]
    #[serde(skip_serializing_if = "is_default")]
    pub capabilities: Option<Capabilities>,
    /// Where OpenShift's operator catalogs run.
    #[schemars(transform = immutable, extend("x-default" = "management"))]
    #[serde(skip_serializing_if = "is_default")]
    pub olm_catalog_placement: Option<String>,
    /// For OpenShift only.
    #[schemars(transform = immutable)]
    #[serde(skip_serializing_if = "is_default")]
    pub fips: Option<bool>,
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
    /// Mirrors from which workers pull images.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(transform = bare)]
    pub image_content_sources: Vec<ImageContentSource>,
    /// A further name of the API server, which gets a kubeconfig of its own.
    #[serde(
        default,
        rename = "kubeAPIServerDNSName",
        skip_serializing_if = "is_default"
    )]
    pub api_server_dns_name: String,
    /// Added to every pod of the control plane.
    #[serde(default, skip_serializing_if = "is_default")]
    pub labels: BTreeMap<String, String>,
    /// The nodes on which the control plane's pods may run.
    #[serde(default, skip_serializing_if = "is_default")]
    pub node_selector: BTreeMap<String, String>,
    /// Added to every pod of the control plane.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(transform = bare)]
    pub tolerations: Vec<Toleration>,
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

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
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
    /// The release that the cluster's version operator has rolled out.
    #[schemars(skip)]
    pub version: VersionStatus,
    /// The same for the pods of the control plane.
    #[schemars(skip)]
    pub control_plane_version: VersionStatus,
    #[schemars(skip)]
    pub platform: PlatformStatus,
    #[schemars(transform = keyed_by_type)]
    pub conditions: Vec<Condition>,
}

/// Another operator may have written it, so every field may be absent.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct VersionStatus {
    pub desired: Release,
    /// Newest first.
    pub history: Vec<VersionUpdate>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct VersionUpdate {
    pub state: UpdateState,
    pub version: String,
    pub image: String,
}

words! {
    /// How far the rollout of a release came.
    UpdateState {
        Completed = "Completed",
        Partial = "Partial",
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct PlatformStatus {
    pub aws: AwsStatus,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct AwsStatus {
    #[serde(rename = "defaultWorkerSecurityGroupID")]
    pub default_worker_security_group_id: String,
}

/// While one of these conditions is False, no change of the spec is applied.
pub const VALIDITY: [&str; 4] = [
    "ValidConfiguration",
    "ValidReleaseImage",
    "ValidHostedControlPlaneConfiguration",
    "ValidReleaseInfo",
];
/// A condition: the provider's cluster object says that the cloud is ready for machines.
pub const CLOUD_INFRASTRUCTURE: &str = "CloudInfrastructureReady";
/// A condition: the Cluster and the provider's object behind it are written.
pub const CLUSTER_API: &str = "ClusterAPIReady";
