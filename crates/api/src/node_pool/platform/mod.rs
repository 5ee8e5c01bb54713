//! Where a pool's machines run.

mod aws;
mod azure;
mod kubevirt;
mod openstack;
mod powervs;

pub use aws::*;
pub use azure::*;
pub use kubevirt::*;
pub use openstack::*;
pub use powervs::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Verbatim;
use crate::control_plane::{IbmCloudPlatform, LabelSelector, PlatformKind};
use crate::field::is_default;
use crate::schema::{bare, immutable};

/// Where the machines run. The settings are in a block named after the type, such as aws.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct Platform {
    /// Which of the blocks below counts. With None, you boot the workers yourself.
    #[serde(rename = "type")]
    #[schemars(transform = immutable)]
    pub kind: PlatformKind,
    /// Machines of the assisted installer.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(transform = bare)]
    pub agent: Option<AgentMachine>,
    /// Amazon Web Services.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(transform = bare)]
    pub aws: Option<AwsMachine>,
    /// Microsoft Azure.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(transform = bare)]
    pub azure: Option<AzureMachine>,
    /// IBM Cloud.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ibmcloud: Option<IbmCloudPlatform>,
    /// Virtual machines in a Kubernetes cluster.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(transform = bare)]
    pub kubevirt: Option<KubeVirtMachine>,
    /// OpenStack.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(transform = bare)]
    pub openstack: Option<OpenStackMachine>,
    /// IBM Power Virtual Server.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(transform = bare)]
    pub powervs: Option<PowerVsMachine>,
}

/// `spec.platform.agent`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct AgentMachine {
    /// The Agents that it may take.
    #[serde(skip_serializing_if = "is_default")]
    pub agent_label_selector: Option<Verbatim<LabelSelector>>,
}
