//! Inputs for the platforms' tests: pool `workers` of cluster `demo`, at OpenShift 4.21.

use hostplane_engine::{Blocked, Live, kinds};
use semver::Version;
use serde_json::{Value, json};

use crate::templates::{Inputs, Planned, Template};

pub struct Fixture {
    pub pool: Value,
    pub cluster: Value,
    pub version: Version,
    pub awaits_security_group: bool,
    pub is_new_or_upgrading: bool,
    pub live_machine: Option<Value>,
    pub data_volume: Value,
    stream: Option<Value>,
}

impl Fixture {
    pub fn new(platform: Value) -> Self {
        Self {
            pool: json!({"metadata": {"name": "workers", "uid": "1"}, "spec": {"platform": platform}}),
            cluster: json!({"metadata": {"name": "demo"}, "spec": {"infraID": "infra"}}),
            version: Version::new(4, 21, 0),
            awaits_security_group: false,
            is_new_or_upgrading: false,
            live_machine: None,
            data_volume: Value::Null,
            stream: Some(json!({})),
        }
    }

    /// A pool whose platform block is `required` with `more` merged in.
    pub fn of(platform: &str, mut required: Value, more: Value) -> Self {
        json_patch::merge(&mut required, &more);
        Self::new(json!({"type": platform, platform.to_lowercase(): required}))
    }

    pub fn in_cluster(mut self, platform: Value) -> Self {
        self.cluster["spec"]["platform"] = platform;
        self
    }

    pub fn with_images(self, architectures: Value) -> Self {
        Self {
            stream: Some(json!({"architectures": architectures})),
            ..self
        }
    }

    pub fn kubernetes(self) -> Self {
        Self {
            stream: None,
            version: Version::new(1, 34, 1),
            ..self
        }
    }

    fn try_plan(&self) -> (Planned, Result<(), Blocked>) {
        crate::templates::plan(&Inputs {
            pool: &Live::new(kinds::NODE_POOL, self.pool.clone()),
            cluster: &Live::new(kinds::HOSTED_CLUSTER, self.cluster.clone()),
            namespace: "clusters-demo",
            version: &self.version,
            cluster_version: Some(&self.version),
            stream: self.stream.as_ref(),
            awaits_security_group: self.awaits_security_group,
            is_new_or_upgrading: self.is_new_or_upgrading,
            live_machine: self.live_machine.as_ref(),
            data_volumes: &[Live::new(kinds::DATA_VOLUME, self.data_volume.clone())],
        })
    }

    pub fn plan(&self) -> Planned {
        let (planned, outcome) = self.try_plan();
        outcome.unwrap();
        planned
    }

    pub fn template(&self) -> Template {
        self.plan().template.unwrap()
    }

    pub fn machine(&self) -> Value {
        self.template().spec["template"]["spec"].take()
    }

    #[track_caller]
    pub fn refuses(&self, condition: &str, text: &str) {
        let (planned, outcome) = self.try_plan();
        let refusal = outcome.expect_err("a refusal");
        let finding = &planned.conditions[condition];
        assert!(
            !finding.holds() && finding.message.contains(text),
            "{refusal:?}"
        );
    }

    #[track_caller]
    pub fn ignores(&self, text: &str) {
        let finding = &self.plan().conditions["ValidPlatformConfig"];
        assert!(
            !finding.holds() && finding.message.contains(text),
            "{finding:?}"
        );
    }
}
