mod aws;
mod azure;
mod gcp;
mod ibm;
mod kubevirt;
mod openstack;

pub use aws::*;
pub use azure::*;
pub use gcp::*;
pub use ibm::*;
pub use kubevirt::*;
pub use openstack::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::field::is_default;
use crate::schema::{bare, immutable};

/// The infrastructure on which the workers run.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct Platform {
    /// Which of the blocks below counts. With None, you boot the workers yourself.
    #[serde(rename = "type")]
    #[schemars(transform = immutable)]
    pub kind: PlatformKind,
    /// Machines of the assisted installer.
    #[serde(default, skip_serializing_if = "is_default")]
    pub agent: Option<AgentPlatform>,
    /// Amazon Web Services.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(transform = bare)]
    pub aws: Option<AwsPlatform>,
    /// Microsoft Azure.
    #[serde(default, skip_serializing_if = "is_default")]
    pub azure: Option<AzurePlatform>,
    /// Google Cloud, which is not implemented.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(transform = bare)]
    pub gcp: Option<GcpPlatform>,
    /// IBM Cloud.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ibmcloud: Option<IbmCloudPlatform>,
    /// Virtual machines in a Kubernetes cluster.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(transform = bare)]
    pub kubevirt: Option<KubeVirtPlatform>,
    /// OpenStack.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(transform = bare)]
    pub openstack: Option<OpenStackPlatform>,
    /// IBM Power Virtual Server.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(transform = bare)]
    pub powervs: Option<PowerVsPlatform>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum PlatformKind {
    #[serde(rename = "AWS")]
    Aws,
    Azure,
    #[serde(rename = "IBMCloud")]
    IbmCloud,
    KubeVirt,
    Agent,
    #[serde(rename = "PowerVS")]
    PowerVs,
    OpenStack,
    #[serde(rename = "GCP")]
    Gcp,
    None,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum EndpointAccess {
    Public,
    PublicAndPrivate,
    Private,
}

/// `spec.platform.agent`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct AgentPlatform {
    /// Where its Agents are.
    #[serde(skip_serializing_if = "is_default")]
    pub agent_namespace: String,
}

/// `spec.platform.aws.resourceTags[]`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Tag {
    /// Its key.
    #[serde(skip_serializing_if = "is_default")]
    pub key: String,
    /// Its value.
    #[serde(skip_serializing_if = "is_default")]
    pub value: String,
}
