//! What the reconcilers read. A control plane's spec may be invalid elsewhere, and its resources in
//! AWS must still be found, so these views take only single fields and accept any word.

use hostplane_api::control_plane::{
    AutoNode, AwsCloudProviderConfig, Hostname, Kms, SharedVpc, Tag,
};
use hostplane_engine::Live;
use serde::{Deserialize, Serialize};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ControlPlane {
    pub spec: Spec,
    pub status: Status,
}

impl ControlPlane {
    pub fn aws(&self) -> &Aws {
        &self.spec.platform.aws
    }

    /// The host name in the entry of `spec.services`, if that is a Route. It may be empty.
    pub fn route(&self, service: ServiceName) -> Option<&str> {
        let entry = self
            .spec
            .services
            .iter()
            .find(|entry| entry.service == service)?;
        let strategy = &entry.service_publishing_strategy;
        (strategy.method == Method::Route).then_some(&strategy.route.hostname)
    }
}

pub fn is_on_aws<V>(control_plane: &Live<V>) -> bool {
    control_plane.view::<ControlPlane>().spec.platform.kind == PlatformKind::Aws
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    #[serde(rename = "infraID")]
    pub infra_id: String,
    pub auto_node: AutoNode,
    pub kubeconfig: SecretEntry,
    pub networking: Networking,
    pub secret_encryption: SecretEncryption,
    platform: Platform,
    services: Vec<PublishedService>,
}

#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct SecretEntry {
    pub name: Option<String>,
    pub key: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Networking {
    pub machine_network: Vec<Range>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Range {
    pub cidr: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct SecretEncryption {
    pub kms: Kms,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Platform {
    #[serde(rename = "type")]
    kind: PlatformKind,
    aws: Aws,
}

#[derive(Default, PartialEq, Deserialize)]
enum PlatformKind {
    #[serde(rename = "AWS")]
    Aws,
    #[default]
    #[serde(other)]
    Other,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Aws {
    pub region: String,
    pub cloud_provider_config: AwsCloudProviderConfig,
    pub endpoint_access: EndpointAccess,
    pub resource_tags: Vec<Tag>,
    #[serde(rename = "sharedVPC")]
    pub shared_vpc: SharedVpc,
}

#[derive(Default, PartialEq, Deserialize)]
pub enum EndpointAccess {
    Private,
    #[default]
    #[serde(other)]
    Other,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PublishedService {
    service: ServiceName,
    service_publishing_strategy: Strategy,
}

#[derive(Default, PartialEq, Deserialize)]
pub enum ServiceName {
    #[serde(rename = "APIServer")]
    ApiServer,
    OAuthServer,
    #[default]
    #[serde(other)]
    Other,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Strategy {
    #[serde(rename = "type")]
    method: Method,
    route: Hostname,
}

#[derive(Default, PartialEq, Deserialize)]
enum Method {
    Route,
    #[default]
    #[serde(other)]
    Other,
}

/// Serialised, it is the part of the status that the workers' group has.
#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    #[serde(skip_serializing)]
    pub kube_config: SecretEntry,
    pub platform: PlatformStatus,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub struct PlatformStatus {
    pub aws: AwsStatus,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub struct AwsStatus {
    #[serde(rename = "defaultWorkerSecurityGroupID")]
    pub worker_group: String,
}

/// An AWSEndpointService.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct EndpointService {
    pub spec: EndpointServiceSpec,
    pub status: EndpointServiceStatus,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct EndpointServiceSpec {
    #[serde(rename = "subnetIDs")]
    pub subnet_ids: Vec<String>,
}

/// An empty field is not written, so one with a few fields set is a patch.
#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct EndpointServiceStatus {
    /// The parent operator writes it.
    #[serde(skip_serializing)]
    pub endpoint_service_name: String,
    #[serde(rename = "endpointID", skip_serializing_if = "String::is_empty")]
    pub endpoint_id: String,
    #[serde(rename = "securityGroupID", skip_serializing_if = "String::is_empty")]
    pub security_group_id: String,
    #[serde(rename = "dnsZoneID", skip_serializing_if = "String::is_empty")]
    pub dns_zone_id: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub dns_names: Vec<String>,
}
