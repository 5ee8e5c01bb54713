//! The fields that are read of what kubectl prints.

use hostplane_api::control_plane::{Endpoint, LocalReference};
use hostplane_api::hosted_cluster::ReleaseImage;
use hostplane_api::views::{AnyCondition, ContainerStatus, Labels, Owner, PodPhase};
use jiff::Timestamp;
use serde::Deserialize;
use serde::de::IgnoredAny;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub name: String,
    pub namespace: String,
    pub uid: String,
    pub generation: i64,
    pub annotations: Labels,
    pub owner_references: Vec<Owner>,
    pub deletion_timestamp: Option<Timestamp>,
}

/// An object of any kind. A part that is not read is `()`.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Object<Spec, Status> {
    pub kind: String,
    pub metadata: Metadata,
    pub spec: Spec,
    pub status: Status,
}

pub type Cluster = Object<ClusterSpec, ClusterStatus>;
pub type Pool = Object<PoolSpec, Conditions>;
pub type Node = Object<(), NodeStatus>;
pub type Volume = Object<VolumeSpec, ()>;
/// A Deployment, a StatefulSet or a DaemonSet.
pub type Workload = Object<WorkloadSpec, WorkloadStatus>;
pub type Pod = Object<PodSpec, PodState>;

/// A Secret or a ConfigMap.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Entries {
    pub data: Labels,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Conditions {
    pub conditions: Vec<AnyCondition>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ClusterSpec {
    pub release: Option<ReleaseImage>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ClusterStatus {
    pub conditions: Vec<AnyCondition>,
    pub control_plane_endpoint: Option<Endpoint>,
    pub kubeconfig: Option<LocalReference>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PoolSpec {
    pub cluster_name: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct NodeStatus {
    conditions: Vec<NodeCondition>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeCondition {
    r#type: String,
    status: String,
    pub message: Option<String>,
    pub last_heartbeat_time: Option<Timestamp>,
}

impl Node {
    /// It is empty until the kubelet has reported.
    pub fn readiness(self) -> NodeCondition {
        let mut conditions = self.status.conditions.into_iter();
        conditions
            .find(|one| one.r#type == "Ready")
            .unwrap_or_default()
    }
}

impl NodeCondition {
    pub fn is_true(&self) -> bool {
        self.status == "True"
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct PodSpec {
    pub containers: Vec<Container>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Container {
    pub image: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodState {
    pub phase: PodPhase,
    pub conditions: Vec<AnyCondition>,
    pub container_statuses: Vec<ContainerStatus>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct VolumeSpec {
    pub claim_ref: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct WorkloadSpec {
    replicas: Option<u64>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct WorkloadStatus {
    observed_generation: i64,
    replicas: u64,
    updated_replicas: u64,
    ready_replicas: u64,
    desired_number_scheduled: u64,
    current_number_scheduled: u64,
    updated_number_scheduled: u64,
    number_ready: u64,
}

impl Workload {
    pub fn is_rolled_out(&self) -> bool {
        let status = &self.status;
        let (wanted, counts) = match self.kind.as_str() {
            "DaemonSet" => (
                status.desired_number_scheduled,
                [
                    status.current_number_scheduled,
                    status.updated_number_scheduled,
                    status.number_ready,
                ],
            ),
            _ => (
                self.spec.replicas.unwrap_or(1),
                [
                    status.replicas,
                    status.updated_replicas,
                    status.ready_replicas,
                ],
            ),
        };
        status.observed_generation == self.metadata.generation && counts == [wanted; 3]
    }
}
