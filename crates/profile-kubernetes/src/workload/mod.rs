//! From a short declaration to a Deployment or StatefulSet. What all workloads share is set here.

mod autoscaler;
mod containers;
mod files;
mod flags;
pub mod kms;
mod pod;
pub mod service;

use hostplane_api::FieldError;
pub use hostplane_control_plane::Priority;
use hostplane_control_plane::annotations::kms::Plugin;
use hostplane_control_plane::names::{DATA_VOLUME, MANAGED_BY};
use hostplane_control_plane::placement;
use hostplane_engine::{Component, ComponentName, Manifest, Patch};
pub use hostplane_objects::Right;
use hostplane_objects::{DisruptionBudget, LabelSelector, ObjectMeta, Pod, Quantity, k8s, rbac};
use hostplane_release::Image;

pub use self::autoscaler::autoscalers;
pub use self::files::{Files, config_map};
pub use self::flags::Flags;
use crate::{Config, Observed};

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
    pub kms_plugins: Vec<Plugin>,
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

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Port {
    pub name: &'static str,
    pub number: u16,
}

#[derive(Clone, Copy, PartialEq, Eq)]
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

/// Selects the pods of a workload.
pub fn selector(name: ComponentName) -> LabelSelector {
    hostplane_objects::selector("app", name.0)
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
                .extend(rbac::service_account(self.name.0, self.rights).map(Into::into));
        }
        // Also for a single replica: a budget that allows no eviction would block every drain.
        let budget = DisruptionBudget::new(self.name.0, selector(self.name));
        component.add(budget.max_unavailable(1).evicts_unhealthy());
        let workload = self.running(pod::new(&self, config, observed)?, config);
        component.add(Manifest {
            mounts: self.all_files().mounts(),
            ..workload.set(Patch::new().label(MANAGED_BY.0, MANAGED_BY.1))
        });
        Ok(())
    }

    /// The StatefulSet or Deployment that runs the pod.
    fn running(&self, pod: Pod, config: &Config) -> Manifest {
        let (name, replicas) = (self.name.0, self.replicas(config));
        if let Some(volume) = &self.volume {
            return hostplane_objects::Workload::stateful_set(name, pod)
                .select("app", name)
                .replicas(replicas)
                .service(volume.service)
                // No member becomes ready before a majority has started.
                .parallel()
                .change(|spec| spec.volume_claim_templates = Some(vec![volume.claim()]))
                .change(|spec| spec.revision_history_limit = Some(REVISION_HISTORY))
                .finish();
        }
        let (surge, unavailable) = placement::surge_and_unavailable(
            replicas.try_into().unwrap_or_default(),
            self.serves_requests,
        );
        hostplane_objects::Workload::deployment(name, pod)
            .select("app", name)
            .replicas(replicas)
            .rolling(i32::from(surge), i32::from(unavailable))
            .change(|spec| spec.revision_history_limit = Some(REVISION_HISTORY))
            .finish()
    }

    fn all_files(&self) -> Files {
        let of_sidecars = self.sidecars.iter().map(|sidecar| sidecar.files.clone());
        (of_sidecars.chain(self.kms_plugins.iter().map(kms::files)))
            .fold(self.files.clone(), |all, more| all.with(&more))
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
}

impl DataVolume {
    fn claim(&self) -> k8s::PersistentVolumeClaim {
        let requests = Some([("storage".into(), Quantity(self.size.clone()))].into());
        k8s::PersistentVolumeClaim {
            metadata: ObjectMeta {
                name: Some(DATA_VOLUME.into()),
                ..Default::default()
            },
            spec: Some(k8s::PersistentVolumeClaimSpec {
                access_modes: Some(vec!["ReadWriteOnce".into()]),
                storage_class_name: self.class.clone(),
                resources: Some(k8s::VolumeResourceRequirements {
                    requests,
                    limits: None,
                }),
                ..Default::default()
            }),
            status: None,
        }
    }
}
