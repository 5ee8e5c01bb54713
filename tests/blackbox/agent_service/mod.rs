//! `agent-service-operator`, with the rights of `deploy/agent-service` and nothing more.
//!
//! A cluster has one AgentServiceConfig, and its APIService never answers here, which would stall
//! others' namespaces. So each kind of cluster has an API server of its own, and one scenario.

mod files;
mod kubernetes;
mod openshift;

use std::ops::Deref;
use std::process::Command;

use hostplane_api::agent_service::{COMPLETED, HEALTHY, NAME};
use hostplane_engine::object::Fields;
use hostplane_engine::{Kind, kinds};
use hostplane_pki::Authority;
use serde_json::{Value, json};

use crate::support::hosted::{Hosted, merge, unique};
use crate::support::operator::Operator;
use crate::support::server::Server;
use crate::support::{documents, hostplane, project_file, stdout_of, wait_until};

const KIND: &Kind = kinds::AGENT_SERVICE_CONFIG;
const NAMESPACE: &str = "assisted-installer";
const SERVICE: &str = "assisted-service";
const IMAGES: &str = "assisted-image-service";
const ADMISSION: &str = "agentinstalladmission";
const API_SERVICE: &str = "v1.admission.agentinstall.openshift.io";
const USUAL_OS_IMAGES: &str = r#"[{"version":"usual"}]"#;

struct Site(Hosted);

impl Deref for Site {
    type Target = Hosted;

    fn deref(&self) -> &Hosted {
        &self.0
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        self.server.stop();
    }
}

fn example(patch: &Value) -> Value {
    let mut config = documents(&project_file("deploy/agent-service/example.yaml")).remove(0);
    merge(&mut config, patch);
    config
}

fn certificate() -> String {
    Authority::generate("test", "test", jiff::Timestamp::now())
        .unwrap()
        .credential()
        .certificate
        .clone()
}

fn volume(size: &str) -> Value {
    json!({ "resources": { "requests": { "storage": size } } })
}

fn named<'a>(list: &'a Value, name: &str) -> &'a Value {
    list.items()
        .iter()
        .find(|item| item["name"] == name)
        .unwrap_or(&Value::Null)
}

fn variable(pod: &Value, name: &str) -> Value {
    named(&pod["spec"]["containers"][0]["env"], name)["value"].clone()
}

impl Site {
    fn with(add_ons: &[&Kind]) -> Self {
        let server = Box::leak(Box::new(Server::bare()));
        if !server.define_real(KIND) {
            stdout_of(
                server
                    .kubectl()
                    .args(["apply", "-k"])
                    .arg(project_file("deploy/agent-service/crd")),
            );
        }
        server.define(add_ons);
        server.collect_garbage();
        let overlay = project_file("deploy/agent-service/operator");
        stdout_of(
            server
                .kubectl()
                .args(["apply", "--validate=strict", "--warnings-as-errors", "-k"])
                .arg(overlay),
        );
        let user = format!("system:serviceaccount:{NAMESPACE}:agent-service-operator");
        Self(Hosted::at(server, NAMESPACE.into(), user))
    }

    fn command(&self) -> Command {
        let mut command = hostplane();
        command.args([
            "agent-service-operator",
            "--leader-elect",
            "--zap-log-level=info",
        ]);
        command
            .env("KUBECONFIG", &self.kubeconfig)
            .env("NAMESPACE", NAMESPACE)
            .env("OS_IMAGES", USUAL_OS_IMAGES);
        command
    }

    fn start(command: &mut Command) -> Operator {
        Operator::start_with(
            command,
            ["metrics-bind-address", "health-probe-bind-address"],
        )
        .started()
    }

    fn edit(&self, patch: &Value) {
        self.patch(KIND, NAME, patch);
    }

    fn edit_spec(&self, spec: Value) {
        self.edit(&json!({ "spec": spec }));
    }

    fn mark(&self, key: &str, value: Option<&str>) {
        self.edit(&json!({ "metadata": { "annotations": { key: value } } }));
    }

    fn put_config_map(&self, name: &str, data: Value) {
        let object = json!({ "metadata": { "name": name }, "data": data });
        match self.get(kinds::CONFIG_MAP, name) {
            Some(_) => self.patch(kinds::CONFIG_MAP, name, &object),
            None => self.create(kinds::CONFIG_MAP, &object),
        };
    }

    #[track_caller]
    fn expect_problem(&self, reason: &str, text: &str) {
        self.expect_condition_of(KIND, NAME, COMPLETED, &format!("False/{reason} "), text);
    }

    #[track_caller]
    fn expect_completed(&self) {
        self.expect_condition_of(KIND, NAME, COMPLETED, "True/ReconcileSucceeded", "");
    }

    #[track_caller]
    fn expect_health(&self, state: &str, text: &str) {
        self.expect_condition_of(KIND, NAME, HEALTHY, state, text);
    }

    /// Events about an object without a namespace are in `default`.
    fn warnings(&self, text: &str) -> usize {
        let events = self.api.get("/api/v1/namespaces/default/events").unwrap();
        let says =
            |event: &&Value| event["type"] == "Warning" && event["message"].text().contains(text);
        events["items"].items().iter().filter(says).count()
    }

    #[track_caller]
    fn await_field(&self, kind: &Kind, name: &str, pointer: &str, wanted: impl Into<Value>) {
        let wanted = wanted.into();
        wait_until(
            &format!("{} {name} to have {wanted} at {pointer}", kind.name),
            || {
                *self
                    .expect(kind, name)
                    .pointer(pointer)
                    .unwrap_or(&Value::Null)
                    == wanted
            },
        );
    }

    #[track_caller]
    fn await_gone(&self, kind: &Kind, name: &str) {
        wait_until(&format!("{} {name} to go", kind.name), || {
            self.get(kind, name).is_none()
        });
    }

    fn template(&self, name: &str) -> Value {
        let kind = if name == IMAGES {
            kinds::STATEFUL_SET
        } else {
            kinds::DEPLOYMENT
        };
        self.expect(kind, name)["spec"]["template"].take()
    }

    /// Waits until `change` has given the workload's pods another value of the annotation.
    #[track_caller]
    fn expect_restart(&self, workload: &str, hash: &str, change: impl FnOnce()) {
        let read = || self.template(workload)["metadata"]["annotations"][hash].take();
        let before = read();
        change();
        wait_until(&format!("a new {hash}"), || read() != before);
    }

    fn report_healthy(&self) {
        self.report_ready(kinds::DEPLOYMENT, SERVICE);
        self.report_ready(kinds::STATEFUL_SET, IMAGES);
        self.patch_status(
            kinds::STATEFUL_SET,
            IMAGES,
            &json!({ "currentReplicas": 1 }),
        );
    }

    fn poke(&self, operator: &Operator) {
        for _ in 0..2 {
            operator.pass_after(|| self.mark("test/poke", Some(&unique().to_string())));
        }
    }

    /// Neither further passes nor a new process send a write.
    #[track_caller]
    fn expect_settled(&self, mut operator: Operator, command: &mut Command) -> Operator {
        self.poke(&operator);
        let before = self.writes();
        self.poke(&operator);
        assert!(
            operator
                .process
                .end(rustix::process::Signal::TERM)
                .success()
        );
        let operator = Self::start(command);
        self.poke(&operator);
        assert_eq!(self.writes()[before.len()..], [""; 0]);
        operator
    }
}
