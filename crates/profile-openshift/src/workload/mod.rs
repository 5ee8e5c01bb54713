//! From a short declaration to a Deployment, StatefulSet, Job or CronJob, as HyperShift would write it.

mod container;
mod defaults;
mod finish;
pub mod running;
mod sidecars;

use hostplane_engine::{Kind, Patch, kinds};
use hostplane_objects::{Container, Pod, Volume};

pub use self::container::{ContainerExt, PATIENT_ELECTION};
pub use self::defaults::temporary;
pub use self::finish::replicas;
pub use self::sidecars::{
    API_TOKEN_FOLDER, CLOUD_TOKEN_FOLDER, GuestAccount, KUBECONFIG_VOLUME, TunnelProxy,
};
use crate::context::Context;
pub use hostplane_control_plane::Priority;

/// `Parts::workload` adds what all share: labels, placement, replicas, security and the config hash.
pub struct Workload<'a> {
    pub cx: &'a Context<'a>,
    controller: Controller,
    /// Further fields of the object itself.
    fields: Patch,
    /// It gets its containers and volumes last, once their order is known.
    pod: Pod,
    containers: Vec<Container>,
    init_containers: Vec<Container>,
    volumes: Vec<Volume>,
    volume_order: &'static str,
    selector: Vec<(&'static str, String)>,
    replicas: Option<u8>,
    priority: Priority,
    is_spread: bool,
    serves_requests: bool,
    reaches_management: bool,
    guest_account: Option<GuestAccount>,
}

/// What runs the pods.
pub enum Controller {
    Deployment(Strategy),
    /// With the fields of its spec other than the template, the replicas and the selector.
    StatefulSet(Patch),
    Job {
        backoff_limit: i32,
    },
    CronJob {
        schedule: String,
    },
}

/// How a Deployment with one replica is updated. With more, what fits their spread is used.
pub enum Strategy {
    Unset,
    Recreate,
    Rolling { surge: u16, unavailable: u16 },
}

impl Controller {
    fn kind(&self) -> &'static Kind {
        match self {
            Self::Deployment(_) => kinds::DEPLOYMENT,
            Self::StatefulSet(_) => kinds::STATEFUL_SET,
            Self::Job { .. } => kinds::JOB,
            Self::CronJob { .. } => kinds::CRON_JOB,
        }
    }
}

impl<'a> Workload<'a> {
    /// Its pods have the label `app: NAME`, which selects them.
    pub fn new(cx: &'a Context, controller: Controller, main: Container) -> Self {
        Self {
            cx,
            controller,
            fields: Patch::new(),
            pod: Pod::default().token(false),
            containers: vec![main],
            init_containers: Vec::new(),
            volumes: Vec::new(),
            volume_order: "",
            selector: Vec::new(),
            replicas: None,
            priority: Priority::ControlPlane,
            is_spread: false,
            serves_requests: false,
            reaches_management: false,
            guest_account: None,
        }
    }

    pub fn deployment(cx: &'a Context, main: Container) -> Self {
        Self::new(cx, Controller::Deployment(Strategy::Unset), main)
    }

    /// An operator, which needs no second replica.
    pub fn single(cx: &'a Context, main: Container) -> Self {
        Self::deployment(cx, main).replicas(1)
    }

    pub fn container(mut self, container: Container) -> Self {
        self.containers.push(container);
        self
    }

    pub fn init(mut self, container: Container) -> Self {
        self.init_containers.push(container);
        self
    }

    /// One that no container mounts.
    pub fn volume(mut self, volume: Volume) -> Self {
        self.volumes.push(volume);
        self
    }

    /// The volumes to list first. The order of the empty ones shows in an annotation.
    pub fn volume_order(self, volume_order: &'static str) -> Self {
        Self {
            volume_order,
            ..self
        }
    }

    /// A label of the pods that selects them, in place of `app`.
    pub fn select_by(mut self, key: &'static str, value: &str) -> Self {
        self.selector.push((key, value.into()));
        self
    }

    /// A further label of the pods.
    pub fn label(self, key: &str, value: &str) -> Self {
        self.change_pod(|pod| pod.label(key, value))
    }

    /// An annotation of the pods.
    pub fn annotate(self, key: &str, value: &str) -> Self {
        self.change_pod(|pod| pod.annotate(key, value))
    }

    /// The pods may run on the CPUs that a node keeps for management.
    pub fn on_management_cpus(self) -> Self {
        self.annotate(
            "target.workload.openshift.io/management",
            r#"{"effect": "PreferredDuringScheduling"}"#,
        )
    }

    /// It has no effect, except that a template without it would be another one.
    pub fn name_template(mut self, name: &str) -> Self {
        self.pod.metadata.name = Some(name.into());
        self
    }

    pub fn label_object(mut self, key: &str, value: &str) -> Self {
        self.fields = self.fields.label(key, value);
        self
    }

    pub fn annotate_object(mut self, key: &str, value: &str) -> Self {
        self.fields = self.fields.annotation(key, value);
        self
    }

    /// Whatever the availability policy says.
    pub fn replicas(self, count: u8) -> Self {
        Self {
            replicas: Some(count),
            ..self
        }
    }

    /// Above the usual one, a highly available cluster has three replicas and not two.
    pub fn priority(self, priority: Priority) -> Self {
        Self { priority, ..self }
    }

    /// Its replicas run on different hosts and in different zones.
    pub fn spread(self) -> Self {
        Self {
            is_spread: true,
            ..self
        }
    }

    /// Clients from outside connect to it.
    pub fn serves_requests(self) -> Self {
        Self {
            serves_requests: true,
            ..self
        }
    }

    /// It gets a token for the management cluster's API, and network policies let it through.
    pub fn reaches_management(self) -> Self {
        Self {
            reaches_management: true,
            ..self
        }
        .with_token()
    }

    /// It gets the token alone.
    pub fn with_token(self) -> Self {
        self.change_pod(|pod| pod.token(true))
    }

    pub fn service_account(self, name: &str) -> Self {
        self.change_pod(|pod| pod.service_account(name))
    }

    pub fn grace_seconds(self, seconds: u16) -> Self {
        self.change_pod(|pod| pod.grace_seconds(seconds.into()))
    }

    /// Makes it a Deployment whose old pod ends before the new one starts.
    pub fn recreate(self) -> Self {
        let controller = Controller::Deployment(Strategy::Recreate);
        Self { controller, ..self }
    }

    /// Makes it a Deployment with these limits for a single replica.
    pub fn rolling(self, surge: u16, unavailable: u16) -> Self {
        let controller = Controller::Deployment(Strategy::Rolling { surge, unavailable });
        Self { controller, ..self }
    }

    /// For what the pod has beside its containers and volumes.
    pub fn change_pod(self, change: impl FnOnce(Pod) -> Pod) -> Self {
        let pod = change(self.pod);
        Self { pod, ..self }
    }

    /// Changes the first container.
    pub fn change_main(mut self, change: impl FnOnce(Container) -> Container) -> Self {
        let main = self.containers.remove(0);
        self.containers.insert(0, change(main));
        self
    }

    hostplane_objects::steps!();
}
