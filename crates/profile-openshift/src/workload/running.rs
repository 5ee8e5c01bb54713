//! What a plan keeps of the workload that is there.

use hostplane_objects::{LabelSelector, k8s};
use serde::Deserialize;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Workload {
    pub spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    pub selector: Option<LabelSelector>,
    template: Template,
    /// Of a CronJob.
    job_template: Option<Box<Workload>>,
}

impl Workload {
    pub fn pod(&self) -> &Pod {
        match &self.spec.job_template {
            Some(job) => job.pod(),
            None => &self.spec.template.spec,
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Template {
    spec: Pod,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Pod {
    pub containers: Vec<Container>,
    pub init_containers: Vec<Container>,
    pub volumes: Vec<Named>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Container {
    pub name: String,
    pub command: Option<Vec<String>>,
    pub args: Option<Vec<String>>,
    pub env: Vec<Named>,
    pub ports: Vec<Port>,
    pub volume_mounts: Vec<Mount>,
    pub resources: Option<k8s::ResourceRequirements>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Named {
    pub name: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Port {
    pub container_port: i32,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Mount {
    pub mount_path: String,
}
