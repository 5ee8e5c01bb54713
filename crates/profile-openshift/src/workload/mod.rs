//! From a short declaration to a Deployment, StatefulSet, Job or CronJob.

mod container;
mod finish;
mod probe;
mod sidecars;
mod volume;

use hostplane_engine::{Kind, kinds};
use serde_json::{Value, json};

pub use self::container::{Container, PATIENT_ELECTION, literal};
pub use self::finish::replicas;
pub use self::probe::Probe;
pub use self::sidecars::{
    API_TOKEN_FOLDER, CLOUD_TOKEN_FOLDER, GuestAccount, KUBECONFIG_VOLUME, TunnelProxy,
};
pub use self::volume::Volume;
use crate::context::Context;
pub use hostplane_control_plane::Priority;

/// `Parts::workload` adds what all share: labels, placement, replicas, security and the config hash.
pub struct Workload<'a> {
    pub cx: &'a Context<'a>,
    kind: &'static Kind,
    /// Fields of the object, without its template.
    body: Value,
    /// Fields of the template, without its containers and volumes.
    template: Value,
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

impl<'a> Workload<'a> {
    /// Its pods have the label `app: NAME`, which selects them.
    pub fn deployment(cx: &'a Context, main: Container) -> Self {
        Self {
            cx,
            kind: kinds::DEPLOYMENT,
            body: json!({}),
            template: json!({}),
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

    /// An operator, which needs no second replica.
    pub fn single(cx: &'a Context, main: Container) -> Self {
        Self::deployment(cx, main).replicas(1)
    }

    /// A StatefulSet, Job or CronJob. `spec` is all of its spec but the template, replicas and selector.
    pub fn of_kind(cx: &'a Context, kind: &'static Kind, spec: Value, main: Container) -> Self {
        Self {
            kind,
            body: json!({ "spec": spec }),
            ..Self::deployment(cx, main)
        }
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
    pub fn label(mut self, key: &str, value: &str) -> Self {
        self.template["metadata"]["labels"][key] = value.into();
        self
    }

    /// An annotation of the pods.
    pub fn annotate(mut self, key: &str, value: &str) -> Self {
        self.template["metadata"]["annotations"][key] = value.into();
        self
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
        self.template["metadata"]["name"] = name.into();
        self
    }

    pub fn label_object(mut self, key: &str, value: &str) -> Self {
        self.body["metadata"]["labels"][key] = value.into();
        self
    }

    pub fn annotate_object(mut self, key: &str, value: &str) -> Self {
        self.body["metadata"]["annotations"][key] = value.into();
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
        self.set_pod("automountServiceAccountToken", true.into())
    }

    pub fn service_account(self, name: &str) -> Self {
        self.set_pod("serviceAccountName", name.into())
    }

    pub fn grace_seconds(self, seconds: u16) -> Self {
        self.set_pod("terminationGracePeriodSeconds", seconds.into())
    }

    /// The old pod ends before the new one starts.
    pub fn recreate(mut self) -> Self {
        self.body["spec"]["strategy"] = json!({ "type": "Recreate" });
        self
    }

    /// For a single replica. With more, what fits their spread is used.
    pub fn rolling(mut self, surge: u8, unavailable: u8) -> Self {
        let limits = json!({ "maxSurge": surge, "maxUnavailable": unavailable });
        self.body["spec"]["strategy"] = json!({ "type": "RollingUpdate", "rollingUpdate": limits });
        self
    }

    /// For a field of the pod's spec that has no method.
    pub fn set_pod(mut self, field: &str, value: Value) -> Self {
        self.template["spec"][field] = value;
        self
    }

    /// Changes the first container.
    pub fn change_main(mut self, change: impl FnOnce(Container) -> Container) -> Self {
        let main = self.containers.remove(0);
        self.containers.insert(0, change(main));
        self
    }

    pub fn when(self, holds: bool, change: impl FnOnce(Self) -> Self) -> Self {
        if holds { change(self) } else { self }
    }

    pub fn with<T>(self, value: Option<T>, change: impl FnOnce(Self, T) -> Self) -> Self {
        match value {
            Some(value) => change(self, value),
            None => self,
        }
    }
}

fn push(list: &mut Value, item: Value) {
    match list {
        Value::Array(items) => items.push(item),
        other => *other = vec![item].into(),
    }
}
