//! The NodePool controller. The tests play Cluster API and ignition-server by writing what they write.

mod bad_input;
mod beside_hypershift;
mod openshift;
mod openshift_config;
mod platforms;
mod replace;
mod tenancy;
mod user_data;
mod v1beta1;

use hostplane_api::hosted_cluster::CLUSTER;
use hostplane_api::node_pool::USER_DATA;
use hostplane_api::workers::NODE_POOL;
use hostplane_engine::object::Fields;
use hostplane_engine::{Kind, kinds};
use serde_json::{Value, json};

use crate::support::fleet::{Fleet, example_of};
use crate::support::hosted::{Hosted, merge, unique};
use crate::support::operator::Operator;
use crate::support::{wait_for, wait_until};

/// Of the pool and of its cluster.
const NAME: &str = "example";
const INFRA_ID: &str = "infra";

/// A cluster whose own controller is played too, so that every write is the NodePool controller's.
struct Scene {
    fleet: Fleet,
    plane: Hosted,
    operator: Operator,
}

impl Scene {
    fn new(cluster: &Value) -> Self {
        Self::of(Fleet::new(), cluster)
    }

    fn of(fleet: Fleet, cluster: &Value) -> Self {
        let mut patch = json!({ "spec": { "infraID": INFRA_ID } });
        merge(&mut patch, cluster);
        let plane = Self::play_cluster(&fleet, NAME, &patch);
        let operator =
            Operator::start(fleet.operator_command().arg("--controllers=nodepool")).started();
        Self {
            fleet,
            plane,
            operator,
        }
    }

    /// Creates it, with what its pools wait for. It returns the control plane's namespace.
    fn play_cluster(fleet: &Fleet, name: &str, patch: &Value) -> Hosted {
        fleet.create_cluster(name, patch);
        let status =
            json!({ "ignitionEndpoint": "127.0.0.1:9090", "kubeconfig": { "name": "kubeconfig" } });
        fleet.patch_status(kinds::HOSTED_CLUSTER, name, &status);
        let kubeconfig = json!({
            "current-context": "admin",
            "contexts": [{ "name": "admin", "context": { "cluster": "cluster" } }],
            "clusters": [{ "name": "cluster", "cluster": { "server": "https://127.0.0.1:6443" } }],
        });
        fleet.put_secret(
            "kubeconfig",
            &[("kubeconfig", kubeconfig.to_string().as_bytes())],
        );
        let plane = fleet.inside(name);
        let annotations = json!({ CLUSTER: format!("{}/{name}", fleet.namespace) });
        let namespace =
            json!({ "metadata": { "name": plane.namespace, "annotations": annotations } });
        fleet.api.create("/api/v1/namespaces", &namespace);
        plane.put_secret("ignition-server-ca-cert", &[("tls.crt", b"authority")]);
        plane
    }

    fn create_pool(&self, patch: &Value) {
        self.fleet.create(kinds::NODE_POOL, &pool(patch));
    }

    fn pool(&self) -> Value {
        self.fleet.expect(kinds::NODE_POOL, NAME)
    }

    fn key(&self) -> String {
        format!("{}/{NAME}", self.fleet.namespace)
    }

    fn change(&self, spec: &Value) {
        self.fleet
            .patch(kinds::NODE_POOL, NAME, &json!({ "spec": spec }));
    }

    fn set_format(&self, format: impl Into<Value>) {
        let annotations = json!({ "hostplane.dev/user-data-format": format.into() });
        let patch = json!({ "metadata": { "annotations": annotations } });
        self.fleet.patch(kinds::NODE_POOL, NAME, &patch);
    }

    #[track_caller]
    fn expect(&self, condition: &str, state: &str, text: &str) {
        self.fleet
            .expect_condition_of(kinds::NODE_POOL, NAME, condition, state, text);
    }

    /// The hash of the user data that the pool offers.
    #[track_caller]
    fn offered(&self) -> String {
        wait_for("user data", || {
            self.pool().annotation(USER_DATA).map(hash_of)
        })
    }

    /// Waits for a token Secret of which ignition-server has said nothing, and returns its hash.
    #[track_caller]
    fn new_token(&self) -> String {
        let is_new = |secret: &&Value| {
            secret.name().starts_with("token-") && secret["data"]["reason"].is_null()
        };
        wait_for("a new token", || {
            self.plane
                .list(kinds::SECRET)
                .iter()
                .find(is_new)
                .map(|new| hash_of(new.name()))
        })
    }

    fn report_payload(&self, hash: &str, reason: &str, message: &str) {
        self.plane.put_secret(
            &token(hash),
            &[
                ("reason", reason.as_bytes()),
                ("message", message.as_bytes()),
            ],
        );
    }

    #[track_caller]
    fn generate_payload(&self) -> String {
        let hash = self.new_token();
        self.report_payload(&hash, "AsExpected", "");
        hash
    }

    /// A Machine as a MachineSet would make it from the template of `group`.
    fn create_machine(&self, name: &str, group: &Value) {
        let mut machine = group["spec"]["template"].clone();
        let reference = &mut machine["spec"]["infrastructureRef"];
        reference["kind"] = reference["kind"].text().trim_end_matches("Template").into();
        reference["name"] = name.into();
        machine["metadata"]["name"] = name.into();
        create(&self.plane, kinds::MACHINE, machine);
    }

    /// Waits until an object of the control plane's namespace has a value, and returns the object.
    #[track_caller]
    fn expect_at(&self, kind: &Kind, name: &str, path: &[&str], value: impl Into<Value>) -> Value {
        let value = value.into();
        let has_it = |object: &Value| *path.iter().fold(object, |found, key| &found[key]) == value;
        wait_for(
            &format!("{path:?} of {} {name} to be {value}", kind.name),
            || self.plane.get(kind, name).filter(has_it),
        )
    }

    #[track_caller]
    fn expect_gone(&self, kind: &Kind, name: &str) {
        wait_until(&format!("{} {name} to go", kind.name), || {
            self.plane.get(kind, name).is_none()
        });
    }

    /// Waits for a whole pass that began after this call.
    fn pass(&self) {
        // A change of the pool itself would make the report of a running pass a conflict.
        let has_cluster = self.fleet.get(kinds::HOSTED_CLUSTER, NAME).is_some();
        let kind = if has_cluster {
            kinds::HOSTED_CLUSTER
        } else {
            kinds::NODE_POOL
        };
        for _ in 0..2 {
            let poke = json!({ "metadata": { "annotations": { "poke": unique().to_string() } } });
            self.operator
                .pass_after(|| drop(self.fleet.patch(kind, NAME, &poke)));
        }
    }

    /// A pool may still be a few passes from settled.
    #[track_caller]
    fn assert_settled(&self) {
        let mut writes = Vec::new();
        for _ in 0..5 {
            let before = self.fleet.writes().len();
            self.pass();
            writes = self.fleet.writes().split_off(before);
            if writes.is_empty() {
                break;
            }
        }
        assert_eq!(writes, [""; 0]);
    }

    /// What the control plane's namespace holds of a kind in the pool's name.
    fn names(&self, kind: &Kind) -> Vec<String> {
        let all = self.plane.list(kind);
        let own = all
            .iter()
            .filter(|object| object.annotation(NODE_POOL) == Some(&self.key()));
        own.map(|object| object.name().into()).collect()
    }
}

/// The status of a MachineDeployment whose every machine is as it says.
pub fn rolled_out(deployment: &Value) -> Value {
    let count = &deployment["spec"]["replicas"];
    json!({
        "observedGeneration": deployment["metadata"]["generation"],
        "replicas": count,
        "upToDateReplicas": count,
        "availableReplicas": count,
        "conditions": [condition("Available", "True", "Available", "")],
    })
}

fn pool(patch: &Value) -> Value {
    let mut pool = example_of(kinds::NODE_POOL);
    pool["metadata"] = json!({ "name": NAME });
    merge(&mut pool, patch);
    pool
}

fn create(namespace: &Hosted, kind: &Kind, mut object: Value) {
    merge(
        &mut object,
        &json!({ "apiVersion": kind.api_version(), "kind": kind.name }),
    );
    namespace.create(kind, &object);
}

fn put_config(namespace: &Hosted, name: &str, config: &str) {
    let config_map = json!({ "metadata": { "name": name }, "data": { "config": config } });
    match namespace.get(kinds::CONFIG_MAP, name) {
        Some(_) => namespace.patch(kinds::CONFIG_MAP, name, &config_map),
        None => namespace.create(kinds::CONFIG_MAP, &config_map),
    };
}

/// Writes `text` to a file of that name.
fn machine_config(name: &str, text: &str) -> String {
    format!(
        "apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfig
metadata:
  name: {name}
spec:
  config:
    ignition: {{version: 3.2.0}}
    storage:
      files: [{{path: /etc/{name}, contents: {{source: 'data:,{text}'}}}}]
"
    )
}

fn condition(name: &str, status: &str, reason: &str, message: &str) -> Value {
    let time = "2026-01-01T00:00:00Z";
    json!({ "type": name, "status": status, "reason": reason, "message": message, "lastTransitionTime": time })
}

fn hash_of(secret: &str) -> String {
    secret.rsplit('-').next().unwrap().into()
}

fn token(hash: &str) -> String {
    format!("token-{NAME}-{hash}")
}

fn user_data(hash: &str) -> String {
    format!("user-data-{NAME}-{hash}")
}
