//! The objects of Cluster API and its providers. A view has the fields of both v1beta1 and v1beta2.

use hostplane_api::capi::StoredReference;
use hostplane_api::views::{AnyCondition, Labels, Metadata};
use serde::Deserialize;

/// A MachineDeployment or a MachineSet.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Group {
    pub spec: GroupSpec,
    pub status: GroupStatus,
}

impl Group {
    /// The Secret with which its new machines boot.
    pub fn user_data(&self) -> &str {
        &self.spec.template.spec.bootstrap.data_secret_name
    }

    /// The provider's template from which they are made.
    pub fn template(&self) -> &str {
        &self.spec.template.spec.infrastructure_ref.name
    }

    /// Whether it has Machines, or is about to.
    pub fn is_active(&self) -> bool {
        self.spec.replicas != Some(0) || self.status.replicas > 0
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct GroupSpec {
    pub replicas: Option<i64>,
    pub min_ready_seconds: u64,
    pub template: MachineTemplate,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct MachineTemplate {
    pub metadata: Metadata,
    pub spec: MachineSpec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct GroupStatus {
    pub replicas: i64,
    pub updated_replicas: i64,
    pub up_to_date_replicas: i64,
    pub available_replicas: i64,
    pub observed_generation: i64,
    pub deprecated: Deprecated,
}

/// Where v1beta2 keeps the status of v1beta1.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Deprecated {
    pub v1beta1: DeprecatedStatus,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct DeprecatedStatus {
    pub conditions: Vec<AnyCondition>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Machine {
    pub spec: MachineSpec,
    pub status: MachineStatus,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct MachineSpec {
    pub bootstrap: Bootstrap,
    pub infrastructure_ref: StoredReference,
    pub failure_domain: String,
    pub min_ready_seconds: u64,
    pub deletion: Deletion,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Deletion {
    pub node_deletion_timeout_seconds: Option<u64>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Bootstrap {
    pub data_secret_name: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct MachineStatus {
    pub addresses: Vec<MachineAddress>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct MachineAddress {
    #[serde(rename = "type")]
    pub kind: String,
    pub address: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AwsMachine {
    pub spec: AwsMachineSpec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AwsMachineSpec {
    pub additional_tags: Labels,
}
