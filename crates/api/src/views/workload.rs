//! Deployments, StatefulSets, DaemonSets and Jobs.

use serde::Deserialize;

use super::{Labels, PodTemplate};

/// The fields that a kind lacks are empty.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Workload {
    pub spec: WorkloadSpec,
    pub status: WorkloadStatus,
}

/// The same without the template, which is most of the cost of reading one.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Scale {
    pub spec: ScaleSpec,
    pub status: WorkloadStatus,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct WorkloadSpec {
    pub replicas: u64,
    pub selector: Selector,
    pub template: PodTemplate,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ScaleSpec {
    pub replicas: u64,
    pub selector: Selector,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Selector {
    pub match_labels: Labels,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct WorkloadStatus {
    pub observed_generation: i64,
    pub replicas: u64,
    pub ready_replicas: u64,
    pub available_replicas: u64,
    pub unavailable_replicas: u64,
    pub current_replicas: u64,
    pub updated_replicas: u64,
    /// Of a StatefulSet: the revision of its present template.
    pub update_revision: Option<String>,
    /// Of a Job: its pods that run.
    pub active: u64,
}

/// A workload, for a view `P` of its pods' spec that has other fields than [`super::PodSpec`].
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct PodsOf<P: Default> {
    spec: Templated<P>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Templated<P: Default> {
    template: Template<P>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Template<P: Default> {
    spec: P,
}

impl<P: Default> PodsOf<P> {
    pub fn into_spec(self) -> P {
        self.spec.template.spec
    }
}
