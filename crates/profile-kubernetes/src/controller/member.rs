//! The pod of an etcd member, as far as a trial reads or changes it. All other fields pass through.

use hostplane_api::views::Labels;
use hostplane_control_plane::names::{DATA_VOLUME, ETCD, ETCD_TRIAL};
use hostplane_engine::{hash, to_json};
use hostplane_objects::{Volume, k8s};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// etcd's StatefulSet.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Members {
    spec: MembersSpec,
}

impl Members {
    pub fn into_pod(self) -> PodSpec {
        self.spec.template.spec
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct MembersSpec {
    template: Template,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Template {
    spec: PodSpec,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodSpec {
    /// The first is etcd.
    containers: Vec<Container>,
    /// The first installs the launcher.
    init_containers: Vec<Container>,
    volumes: Vec<Value>,
    affinity: Affinity,
    node_selector: Option<Labels>,
    priority_class_name: Option<String>,
    restart_policy: Option<String>,
    termination_grace_period_seconds: Option<i64>,
    #[serde(flatten)]
    others: Map<String, Value>,
}

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct Container {
    image: Option<String>,
    command: Option<Vec<String>>,
    args: Option<Vec<String>>,
    env: Value,
    resources: Value,
    ports: Value,
    startup_probe: Value,
    liveness_probe: Value,
    readiness_probe: Value,
    #[serde(flatten)]
    others: Map<String, Value>,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct Affinity {
    pod_anti_affinity: Value,
    #[serde(flatten)]
    others: Map<String, Value>,
}

impl PodSpec {
    /// What a user can get wrong.
    pub fn on_trial(&self) -> Value {
        let (etcd, launcher) = self.etcd_and_launcher();
        to_json(&(
            etcd.image,
            etcd.args,
            launcher.image,
            &self.node_selector,
            &self.priority_class_name,
        ))
    }

    /// The same change always gets the same name, so a verdict outlasts the operator.
    pub fn trial_name(&self) -> String {
        format!(
            "{ETCD_TRIAL}-{}",
            hash::of_text(self.on_trial().to_string())
        )
    }

    /// The member's pod with an empty volume, which ends with its verdict.
    pub fn into_trial(mut self) -> Value {
        let (mut etcd, launcher) = self.etcd_and_launcher();
        for word in etcd
            .command
            .iter_mut()
            .flatten()
            .filter(|word| *word == "run")
        {
            *word = "try".into();
        }
        let first_member = k8s::EnvVar {
            name: "POD_NAME".into(),
            value: Some(format!("{ETCD}-0")),
            value_from: None,
        };
        self.containers = vec![Container {
            env: to_json(&[first_member]),
            resources: launcher.resources,
            ports: Value::Null,
            startup_probe: Value::Null,
            liveness_probe: Value::Null,
            readiness_probe: Value::Null,
            ..etcd
        }];
        self.volumes.push(to_json(&Volume::empty(DATA_VOLUME).spec));
        self.affinity.pod_anti_affinity = Value::Null;
        self.restart_policy = Some("Never".into());
        self.termination_grace_period_seconds = Some(1);
        hostplane_api::without_nulls(to_json(&self))
    }

    fn etcd_and_launcher(&self) -> (Container, Container) {
        let first = |all: &[Container]| all.first().cloned().unwrap_or_default();
        (first(&self.containers), first(&self.init_containers))
    }
}
