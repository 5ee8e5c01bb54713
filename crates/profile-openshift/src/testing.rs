//! A control plane for unit tests, planned without a cluster.

use std::collections::BTreeMap;
use std::sync::Arc;

use hostplane_control_plane::Monitoring;
use hostplane_control_plane::Settings;
use hostplane_engine::object::Fields;
use hostplane_engine::{Blocked, Kind, Lister, Live, Manifest, Object, ObjectId, Patch, kinds};
use hostplane_release::registry::{Payload, Pinned};
use serde_json::{Value, json};

use crate::Environment;
use crate::component::{Declaration, Parts, Prerequisite};
use crate::config::{Config, feature_gate_config_map};
use crate::context::Context;
use crate::lookups::Lookups;
use crate::release::Found;

pub struct Example {
    pub object: Value,
    pub settings: Settings,
    pub environment: Environment,
    pub live: BTreeMap<ObjectId, Value>,
    pub lookups: Lookups,
    /// Kinds that the management cluster lacks.
    pub unserved: Vec<&'static Kind>,
}

impl Lister for Example {
    fn json_of(&self, id: &ObjectId) -> Option<Value> {
        self.live.get(id).cloned()
    }

    fn json_of_all(&self, kind: &Kind) -> Vec<Value> {
        self.live
            .iter()
            .filter(|(id, _)| id.kind == kind)
            .map(|(_, object)| object.clone())
            .collect()
    }

    fn serves(&self, kind: &Kind) -> bool {
        kind.group != kinds::RHOBS_SERVICE_MONITOR.group && !self.unserved.contains(&kind)
    }
}

impl Example {
    /// One replica on platform None, published by node ports, with `spec` as a merge patch on that.
    pub fn new(spec: Value) -> Self {
        let by_node_port = |service| {
            let strategy = json!({ "type": "NodePort", "nodePort": { "address": "192.0.2.1" } });
            json!({ "service": service, "servicePublishingStrategy": strategy })
        };
        let usual = json!({ "metadata": { "name": "demo", "namespace": "clusters-demo" }, "spec": {
            "releaseImage": "images.test/release:4.21.3",
            "clusterID": "00000000-0000-4000-8000-000000000001",
            "infraID": "demo-x1",
            "issuerURL": "https://issuer.test",
            "pullSecret": { "name": "pull-secret" },
            "sshKey": {},
            "dns": { "baseDomain": "demo.test" },
            "platform": { "type": "None" },
            "controllerAvailabilityPolicy": "SingleReplica",
            "networking": {
                "networkType": "OVNKubernetes",
                "clusterNetwork": [{ "cidr": "10.128.0.0/14" }],
                "serviceNetwork": [{ "cidr": "172.30.0.0/16" }],
            },
            "etcd": { "managementType": "Managed" },
            "services": (["APIServer", "OAuthServer", "Konnectivity", "Ignition"].map(by_node_port)),
        }});
        let object = Patch::of(&usual).spec(&spec).json().clone();
        let monitoring = Some(Monitoring {
            kind: kinds::SERVICE_MONITOR,
            set: Default::default(),
        });
        let settings = Settings {
            has_routes: true,
            monitoring,
            ..Settings::new("images.test/hostplane:1".into())
        };
        let gates =
            json!({ "status": { "featureGates": [{ "enabled": [{ "name": "Example" }] }] } })
                .to_string();
        let (environment, live, lookups, unserved) = Default::default();
        Self {
            object,
            settings,
            environment,
            live,
            lookups,
            unserved,
        }
        .with(crate::objects::config_map(
            &feature_gate_config_map().name,
            &[("feature-gate.yaml", &gates)],
        ))
        .with(crate::objects::secret(
            "pull-secret",
            &[(hostplane_api::PULL_SECRET_ENTRY, "{}")],
        ))
    }

    pub fn annotated(mut self, key: &str, value: &str) -> Self {
        self.object["metadata"]["annotations"][key] = value.into();
        self
    }

    /// Puts an object into the namespace.
    pub fn with(mut self, object: Manifest) -> Self {
        self.live.insert(object.id, object.body);
        self
    }

    pub fn config(&self) -> Result<Config<'_>, Blocked> {
        Config::new(
            self.control_plane(),
            &self.settings,
            &self.environment,
            self,
        )
    }

    /// It is leaked, so that a [`Config`] can borrow it while `object` stays free to change.
    pub fn control_plane(&self) -> &'static Live {
        Box::leak(Box::new(Live::new(
            kinds::CONTROL_PLANE,
            self.object.clone(),
        )))
    }

    /// The release has no images, so each is empty.
    pub fn in_context<T>(&self, work: impl FnOnce(&Context) -> T) -> T {
        let config = self.config().unwrap();
        let payload = Payload {
            version: "4.21.3".into(),
            ..Default::default()
        };
        let pinned = Pinned {
            name: "images.test/release".into(),
            digest: format!("sha256:{}", "0".repeat(64)),
        };
        let found = Found {
            payload: Arc::new(payload),
            pinned: Arc::new(pinned),
        };
        work(&Context::new(&config, &found, &found, &self.lookups))
    }

    pub fn plan(&self, declaration: &Declaration) -> anyhow::Result<Parts> {
        let mut parts = Parts::new(declaration.name);
        self.in_context(|cx| (declaration.plan)(cx, &mut parts))
            .map(|()| parts)
    }

    pub fn plan_prerequisite(&self, prerequisite: &Prerequisite) -> anyhow::Result<Parts> {
        let mut parts = Parts::new(prerequisite.name);
        (prerequisite.plan)(&self.config()?, &mut parts).map(|()| parts)
    }
}

impl Parts {
    /// The body of a planned object. Null if there is none.
    pub fn body(&self, kind: &'static Kind, name: &str) -> &Value {
        let found = self.objects.iter().find_map(|object| match object {
            Object::Manifest(manifest) if manifest.id == kind.named(name) => Some(&manifest.body),
            _ => None,
        });
        found.unwrap_or(&Value::Null)
    }

    /// The `config.yaml` of a planned ConfigMap, which is in JSON.
    pub fn config_file(&self, name: &str) -> Value {
        self.body(kinds::CONFIG_MAP, name)["data"]["config.yaml"]
            .text()
            .parse()
            .unwrap()
    }

    /// A container or init container of the workload. Null if there is none.
    pub fn container(&self, name: &str) -> &Value {
        let pods = kinds::WORKLOADS.map(|kind| {
            &hostplane_engine::object::pod_template(kind, self.body(kind, self.name.0))["spec"]
        });
        let mut all = pods.into_iter().flat_map(|pod| {
            pod["containers"]
                .items()
                .iter()
                .chain(pod["initContainers"].items())
        });
        all.find(|container| container["name"] == name)
            .unwrap_or(&Value::Null)
    }
}

/// A folder in which to run a component's script.
pub struct Sandbox(tempfile::TempDir);

/// Stand-ins for programs, each a name and the body of a bash script, come first in its `PATH`.
pub fn script(stand_ins: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox(tempfile::tempdir().unwrap());
    for (name, body) in stand_ins {
        // Another test's child could hold a file open that this process wrote, and it could not be run.
        let install = r#"mkdir -p bin && printf '#!/bin/bash\n%s\n' "$BODY" >"bin/$NAME" && chmod +x "bin/$NAME""#;
        assert!(
            sandbox
                .run(install, &[("NAME", name), ("BODY", body)])
                .status
                .success()
        );
    }
    sandbox
}

impl Sandbox {
    pub fn path(&self, name: &str) -> String {
        self.0.path().join(name).display().to_string()
    }

    pub fn write(&self, name: &str, text: &str) {
        let path = self.0.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }

    pub fn read(&self, name: &str) -> Option<String> {
        std::fs::read_to_string(self.path(name)).ok()
    }

    /// Runs it in the folder, and ends it after a minute.
    pub fn run(&self, script: &str, variables: &[(&str, &str)]) -> std::process::Output {
        let path = format!("{}:{}", self.path("bin"), std::env::var("PATH").unwrap());
        let mut command = std::process::Command::new("timeout");
        command
            .args(["60", "bash", "-c", script])
            .current_dir(self.0.path());
        command
            .env("PATH", path)
            .envs(variables.iter().copied())
            .output()
            .unwrap()
    }
}
