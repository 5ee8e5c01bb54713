//! From a short declaration to a Deployment or StatefulSet. What all workloads share is set here.

mod autoscaler;
mod files;
mod flags;
mod pod;

pub mod service;

use std::collections::BTreeMap;

use hostplane_api::FieldError;
use hostplane_engine::{Component, ComponentName, Manifest, kinds};
use hostplane_release::Image;
use k8s_openapi::api::apps::v1::{
    DeploymentSpec, DeploymentStrategy, RollingUpdateDeployment, StatefulSetSpec,
};
use k8s_openapi::api::core::v1::{
    PersistentVolumeClaim, PersistentVolumeClaimSpec, VolumeResourceRequirements,
};
use k8s_openapi::api::policy::v1::PodDisruptionBudgetSpec;
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, ObjectMeta};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use serde_json::json;

pub use self::autoscaler::autoscalers;
pub use self::files::Files;
pub use self::flags::Flags;
pub use hostplane_control_plane::names::{
    COMPONENT_LABEL, CONFINED_LABEL, DATA_VOLUME, MANAGED_BY, RELEASE_IMAGE,
};
pub use hostplane_control_plane::{Priority, Right, service_account};

use crate::Config;
use crate::Observed;
use hostplane_control_plane::placement;

const TEMPORARY_SIZE: &str = "2Gi";
const REVISION_HISTORY: i32 = 2;

/// One program, whose command and container are named after the component.
pub struct Workload {
    pub name: ComponentName,
    pub image: Image,
    pub flags: Flags,
    pub files: Files,
    pub ports: Vec<Port>,
    pub alive: Check,
    pub ready: Check,
    pub requests: Requests,
    pub priority: Priority,
    /// One with a volume has this many under either policy.
    pub highly_available_replicas: i32,
    /// Clients from outside connect to it.
    pub serves_requests: bool,
    /// availability-prober holds the program back until this answers.
    pub waits_for_url: Option<String>,
    /// Makes it a StatefulSet, whose pods have `$(POD_NAME)`.
    pub volume: Option<DataVolume>,
    pub sidecars: Vec<Sidecar>,
    /// What it may do in its namespace of the management cluster. Without any, it gets no token.
    pub rights: &'static [Right],
    /// The flags of `etcd-member`, which then starts the program.
    pub launcher: Option<Flags>,
    /// Of the pods, so a new value restarts them.
    pub annotations: Vec<(&'static str, String)>,
}

/// A small program beside the main one. It has no readiness probe, which would take the whole pod out.
pub struct Sidecar {
    pub name: ComponentName,
    pub image: Image,
    /// Empty for the image's entry point.
    pub command: Vec<String>,
    pub flags: Flags,
    pub files: Files,
    pub ports: Vec<Port>,
    pub alive: Option<Check>,
    /// How long it goes on after the pod is told to stop, because the main program still needs it.
    pub linger_seconds: Option<i64>,
    /// It has the main program's `/tmp`, for a socket.
    pub shares_tmp: bool,
}

#[derive(Clone, Copy)]
pub struct Port {
    pub name: &'static str,
    pub number: u16,
}

#[derive(Clone, Copy)]
pub enum Check {
    Https(Port, &'static str),
    Http(Port, &'static str),
}

#[derive(Clone, Copy)]
pub struct Requests {
    pub cpu: &'static str,
    pub memory: &'static str,
}

pub struct DataVolume {
    pub path: &'static str,
    pub class: Option<String>,
    pub size: String,
    /// The headless Service that gives each pod its name.
    pub service: &'static str,
}

pub fn selector(name: ComponentName) -> BTreeMap<String, String> {
    [("app".into(), name.0.into())].into()
}

impl Workload {
    /// Adds the disruption budget and, last, the workload itself.
    pub fn add_to(
        mut self,
        component: &mut Component,
        config: &Config,
        observed: &Observed,
    ) -> Result<(), FieldError> {
        for source in config
            .annotations
            .files
            .get(&self.name)
            .into_iter()
            .flatten()
        {
            self.files.whole(source);
        }
        if !self.rights.is_empty() {
            component
                .objects
                .extend(service_account(self.name.0, self.rights).map(Into::into));
        }
        let selector = LabelSelector {
            match_labels: Some(selector(self.name)),
            match_expressions: None,
        };
        // Also for a single replica: a budget that allows no eviction would block every drain.
        let budget = PodDisruptionBudgetSpec {
            selector: Some(selector.clone()),
            max_unavailable: Some(IntOrString::Int(1)),
            unhealthy_pod_eviction_policy: Some("AlwaysAllow".into()),
            ..Default::default()
        };
        component.add(Manifest::new(
            kinds::DISRUPTION_BUDGET,
            self.name.0,
            json!({ "spec": budget }),
        ));

        let template = pod::template(&self, config, observed)?;
        let replicas = Some(self.replicas(config));
        let revision_history_limit = Some(REVISION_HISTORY);
        let (kind, mut spec) = if let Some(volume) = &self.volume {
            let spec = StatefulSetSpec {
                service_name: Some(volume.service.into()),
                // No member becomes ready before a majority has started.
                pod_management_policy: Some("Parallel".into()),
                volume_claim_templates: Some(vec![volume.claim()]),
                replicas,
                revision_history_limit,
                selector,
                template,
                ..Default::default()
            };
            (kinds::STATEFUL_SET, json!(spec))
        } else {
            let strategy = Some(self.strategy(config));
            let spec = DeploymentSpec {
                strategy,
                replicas,
                revision_history_limit,
                selector,
                template,
                ..Default::default()
            };
            (kinds::DEPLOYMENT, json!(spec))
        };
        config
            .annotations
            .memory_limits
            .apply(&mut spec["template"]["spec"], TEMPORARY_SIZE);
        let body =
            json!({ "metadata": { "labels": { MANAGED_BY.0: MANAGED_BY.1 } }, "spec": spec });
        component.add(Manifest {
            mounts: self.all_files().mounts(),
            ..Manifest::new(kind, self.name.0, body)
        });
        Ok(())
    }

    fn all_files(&self) -> Files {
        self.sidecars
            .iter()
            .fold(self.files.clone(), |all, sidecar| all.with(&sidecar.files))
    }

    fn has_dedicated_nodes(&self, config: &Config) -> bool {
        self.serves_requests && config.annotations.dedicated_request_serving
    }

    pub fn replicas(&self, config: &Config) -> i32 {
        if config.annotations.debugged.contains(self.name.0) {
            0
        } else if self.volume.is_some() {
            self.highly_available_replicas
        } else if !config.is_highly_available() {
            1
        } else if self.has_dedicated_nodes(config) {
            2
        } else {
            self.highly_available_replicas
        }
    }

    fn strategy(&self, config: &Config) -> DeploymentStrategy {
        let replicas = self.replicas(config).try_into().unwrap_or_default();
        let (surge, unavailable) = placement::surge_and_unavailable(replicas, self.serves_requests);
        DeploymentStrategy {
            type_: Some("RollingUpdate".into()),
            rolling_update: Some(RollingUpdateDeployment {
                max_surge: Some(IntOrString::Int(surge.into())),
                max_unavailable: Some(IntOrString::Int(unavailable.into())),
            }),
        }
    }
}

impl DataVolume {
    fn claim(&self) -> PersistentVolumeClaim {
        let requests = Some([("storage".into(), Quantity(self.size.clone()))].into());
        PersistentVolumeClaim {
            metadata: ObjectMeta {
                name: Some(DATA_VOLUME.into()),
                ..Default::default()
            },
            spec: Some(PersistentVolumeClaimSpec {
                access_modes: Some(vec!["ReadWriteOnce".into()]),
                storage_class_name: self.class.clone(),
                resources: Some(VolumeResourceRequirements {
                    requests,
                    limits: None,
                }),
                ..Default::default()
            }),
            status: None,
        }
    }
}
