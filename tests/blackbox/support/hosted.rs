//! One test's namespace, in which the operator has the Role of `deploy/` and nothing more.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};

use base64::prelude::{BASE64_STANDARD, Engine};
use hostplane_engine::object::{self, Fields};
use hostplane_engine::{Kind, kinds};
use http::Method;
use serde_json::{Value, json};

use super::api::Api;
use super::operator::{IMAGE, Operator};
use super::server::{PLAIN, Server};
use super::{documents, example, hostplane, project_file, wait_for, wait_until};

pub const WORKLOADS: [(&Kind, &str); 6] = [
    (kinds::STATEFUL_SET, "etcd"),
    (kinds::DEPLOYMENT, "kube-apiserver"),
    (kinds::DEPLOYMENT, "kube-controller-manager"),
    (kinds::DEPLOYMENT, "kube-scheduler"),
    (kinds::DEPLOYMENT, "hosted-cluster-config-operator"),
    (kinds::DEPLOYMENT, "ignition-server"),
];
const NAME: &str = "example";

pub struct Hosted {
    pub server: &'static Server,
    pub api: Api,
    pub namespace: String,
    pub user: String,
    pub kubeconfig: PathBuf,
}

pub fn unique() -> u32 {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

/// RFC 7386, as the API server would do it.
pub fn merge(target: &mut Value, patch: &Value) {
    let Value::Object(fields) = patch else {
        return *target = patch.clone();
    };
    for (key, value) in fields {
        match target.as_object_mut() {
            Some(target) if value.is_null() => drop(target.remove(key)),
            _ => merge(&mut target[key], value),
        }
    }
}

/// A patch that publishes the API server in another way.
pub fn published_by(strategy: &Value) -> Value {
    let mut services = example("local")["spec"]["services"].take();
    services[0]["servicePublishingStrategy"] = strategy.clone();
    json!({ "spec": { "services": services } })
}

/// What its controller would say of a workload that is rolled out. `None` if the status is not behind.
pub fn ready_status(workload: &Value) -> Option<Value> {
    let (generation, count) = (
        &workload["metadata"]["generation"],
        &workload["spec"]["replicas"],
    );
    let conditions = json!([{ "type": "Available", "status": "True" }]);
    let mut status = json!({ "observedGeneration": generation, "conditions": conditions });
    for field in [
        "replicas",
        "updatedReplicas",
        "readyReplicas",
        "availableReplicas",
    ] {
        status[field] = count.clone();
    }
    (workload["status"]["observedGeneration"] != *generation).then_some(status)
}

impl Hosted {
    pub fn on(server: &'static Server) -> Self {
        Self::named(server, format!("test-{}", unique()))
    }

    pub fn named(server: &'static Server, namespace: String) -> Self {
        let api = server.api();
        api.create(
            "/api/v1/namespaces",
            &json!({ "metadata": { "name": namespace } }),
        );
        for object in documents(&project_file("deploy/standalone/rbac.yaml"))
            .iter()
            .skip(1)
        {
            let plural = format!("{}s", object["kind"].text().to_lowercase());
            api.create(
                &format!("/apis/rbac.authorization.k8s.io/v1/namespaces/{namespace}/{plural}"),
                object,
            );
        }
        let user = format!("system:serviceaccount:{namespace}:control-plane-operator");
        let hosted = Self::at(server, namespace, user);
        hosted.put_secret("pull-secret", &[]);
        hosted
    }

    /// A view of a namespace, which need not exist, and of the writes of `user`.
    pub fn at(server: &'static Server, namespace: String, user: String) -> Self {
        let kubeconfig = server.kubeconfig(&user, "system:serviceaccounts");
        Self {
            server,
            api: server.api(),
            namespace,
            user,
            kubeconfig,
        }
    }

    /// The local example, changed by `patch`, with its operator, once it is Available.
    pub fn available(patch: &Value) -> (Self, Operator) {
        let hosted = Self::on(&PLAIN);
        hosted.create_control_plane(patch);
        let operator = hosted.start_operator();
        hosted.roll_out(&operator);
        (hosted, operator)
    }

    pub fn operator_command(&self) -> Command {
        let mut command = hostplane();
        command
            .arg("run")
            .env("KUBECONFIG", &self.kubeconfig)
            .env("MY_NAMESPACE", &self.namespace);
        command
            .env("POD_NAME", "operator")
            .env("CONTROL_PLANE_OPERATOR_IMAGE", IMAGE);
        command
    }

    /// The binary, as the service account `name`, which has `rules` in the namespace and nothing more.
    pub fn command_with_role(&self, name: &str, rules: &Value) -> Command {
        if self.get(kinds::ROLE, name).is_none() {
            let metadata = json!({ "name": name });
            let subject = json!({ "kind": "ServiceAccount", "name": name });
            let role = json!({ "kind": "Role", "name": name });
            self.create(
                kinds::ROLE,
                &json!({ "metadata": metadata, "rules": rules }),
            );
            self.create(
                kinds::ROLE_BINDING,
                &json!({ "metadata": metadata, "roleRef": role, "subjects": [subject] }),
            );
        }
        let user = format!("system:serviceaccount:{}:{name}", self.namespace);
        let mut command = hostplane();
        command.env(
            "KUBECONFIG",
            self.server.kubeconfig(&user, "system:serviceaccounts"),
        );
        command
    }

    pub fn start_operator(&self) -> Operator {
        Operator::start(&mut self.operator_command()).started()
    }

    pub fn create_control_plane(&self, patch: &Value) {
        let mut object = example("local");
        merge(
            &mut object,
            &published_by(&json!({ "type": "NodePort", "nodePort": { "address": "127.0.0.1" } })),
        );
        merge(
            &mut object,
            &json!({ "metadata": { "namespace": self.namespace } }),
        );
        merge(&mut object, patch);
        self.create(kinds::CONTROL_PLANE, &object);
    }

    pub fn control_plane(&self) -> Value {
        self.get(kinds::CONTROL_PLANE, NAME).unwrap()
    }

    pub fn change(&self, patch: &Value) {
        self.patch(kinds::CONTROL_PLANE, NAME, patch);
    }

    /// Replaces the spec and the annotations with those of an earlier copy.
    pub fn restore(&self, earlier: &Value) {
        wait_until("a write without a conflict", || {
            let mut object = self.control_plane();
            object["spec"] = earlier["spec"].clone();
            object["metadata"]["annotations"] = earlier["metadata"]["annotations"].clone();
            self.api
                .send(Method::PUT, &self.path(kinds::CONTROL_PLANE, NAME), &object)
                .is_ok()
        });
    }

    pub fn create_claim(&self, name: &str) -> Value {
        self.create_claim_for(name, "1Gi", &json!({}))
    }

    /// With `further` fields in its spec.
    pub fn create_claim_for(&self, name: &str, size: &str, further: &Value) -> Value {
        let mut spec = json!({ "accessModes": ["ReadWriteOnce"], "resources": { "requests": { "storage": size } } });
        merge(&mut spec, further);
        self.create(
            kinds::CLAIM,
            &json!({ "metadata": { "name": name, "labels": { "app": "etcd" } }, "spec": spec }),
        )
    }

    /// As a controller of the management cluster would.
    pub fn publish_event(&self, about: &Value, message: &str) {
        let object =
            json!({ "namespace": self.namespace, "name": about.name(), "uid": about.uid() });
        let event = json!({ "metadata": { "generateName": "event-" }, "involvedObject": object, "message": message });
        self.create(kinds::EVENT, &event);
    }

    pub fn annotate(&self, key: &str, value: Option<&str>) {
        self.change(&json!({ "metadata": { "annotations": { key: value } } }));
    }

    /// Waits for a condition, as `Status/Reason`, whose message holds `text`.
    #[track_caller]
    pub fn expect_condition(&self, name: &str, state: &str, text: &str) {
        self.expect_condition_of(kinds::CONTROL_PLANE, NAME, name, state, text);
    }

    #[track_caller]
    pub fn expect_condition_of(
        &self,
        kind: &Kind,
        object: &str,
        name: &str,
        state: &str,
        text: &str,
    ) {
        let mut last = String::new();
        wait_until(&format!("{name} to be {state} with {text:?}"), || {
            let condition = self
                .expect(kind, object)
                .condition(name)
                .cloned()
                .unwrap_or_default();
            let now = format!(
                "{}/{} {}",
                condition["status"].text(),
                condition["reason"].text(),
                condition["message"].text()
            );
            if now != last {
                eprintln!("{name}: {now}");
                last = now;
            }
            last.starts_with(state) && last.contains(text)
        });
    }

    #[track_caller]
    pub fn expect_warning(&self, text: &str) {
        let says =
            |event: &Value| event["type"] == "Warning" && event["message"].text().contains(text);
        wait_until(&format!("a Warning with {text:?}"), || {
            self.list(kinds::EVENT).iter().any(says)
        });
    }

    /// Reports every workload as rolled out, as its controller would, until nothing changes any more.
    #[track_caller]
    pub fn roll_out(&self, operator: &Operator) {
        wait_until("the control plane to settle", || {
            let before = self.writes().len();
            self.pass(operator);
            let reported = WORKLOADS
                .iter()
                .filter(|(kind, name)| self.report_ready(kind, name))
                .count();
            reported == 0
                && self.writes().len() == before
                && self.control_plane()["status"]["ready"] == true
        });
    }

    /// Returns whether the status had to change.
    pub fn report_ready(&self, kind: &Kind, name: &str) -> bool {
        let status = self
            .get(kind, name)
            .and_then(|workload| ready_status(&workload));
        status
            .inspect(|status| self.patch_status(kind, name, status))
            .is_some()
    }

    /// Waits for a whole pass that began after this call. The first one seen may have begun before.
    pub fn pass(&self, operator: &Operator) {
        for _ in 0..2 {
            let name = format!("poke-{}", unique());
            operator.pass_after(|| {
                drop(self.create(kinds::CONFIG_MAP, &json!({ "metadata": { "name": name } })))
            });
        }
    }

    /// The operator's writes so far, without those that keep its lease.
    pub fn writes(&self) -> Vec<String> {
        self.server
            .writes_of(&self.user)
            .into_iter()
            .filter(|write| !write.contains("/leases"))
            .collect()
    }

    /// The same without those that only report.
    pub fn changes(&self) -> Vec<String> {
        self.writes()
            .into_iter()
            .filter(|write| !write.contains("/status") && !write.contains("/events"))
            .collect()
    }

    pub fn pod(&self, workload: &str) -> Value {
        let (kind, name) = WORKLOADS
            .into_iter()
            .find(|(_, name)| *name == workload)
            .unwrap();
        self.expect(kind, name)["spec"]["template"].take()
    }

    pub fn put_secret(&self, name: &str, entries: &[(&str, &[u8])]) {
        let data: BTreeMap<_, _> = entries
            .iter()
            .map(|(key, bytes)| (*key, BASE64_STANDARD.encode(bytes)))
            .collect();
        let secret = json!({ "metadata": { "name": name }, "data": data });
        match self.get(kinds::SECRET, name) {
            Some(_) => self.patch(kinds::SECRET, name, &secret),
            None => self.create(kinds::SECRET, &secret),
        };
    }

    #[track_caller]
    pub fn secret_text(&self, name: &str, entry: &str) -> String {
        let [text] = self.secret_texts(name, [entry]);
        text
    }

    /// In one read, so that a renewal cannot come between a certificate and its key.
    #[track_caller]
    pub fn secret_texts<const N: usize>(&self, name: &str, entries: [&str; N]) -> [String; N] {
        let data = object::data(kinds::SECRET, &self.expect(kinds::SECRET, name));
        entries.map(|entry| String::from_utf8(data[entry].clone()).unwrap())
    }

    pub fn path(&self, kind: &Kind, name: &str) -> String {
        let root = if kind.group.is_empty() { "api" } else { "apis" };
        let place = if kind.is_namespaced {
            format!("/namespaces/{}", self.namespace)
        } else {
            String::new()
        };
        format!(
            "/{root}/{}{place}/{}/{name}",
            kind.api_version(),
            kind.plural
        )
    }

    pub fn get(&self, kind: &Kind, name: &str) -> Option<Value> {
        self.api.get(&self.path(kind, name))
    }

    #[track_caller]
    pub fn expect(&self, kind: &Kind, name: &str) -> Value {
        wait_for(&format!("{} {name}", kind.name), || self.get(kind, name))
    }

    pub fn list(&self, kind: &Kind) -> Vec<Value> {
        self.get(kind, "").unwrap()["items"].items().to_vec()
    }

    #[track_caller]
    pub fn create(&self, kind: &Kind, object: &Value) -> Value {
        self.api.create(&self.path(kind, ""), object)
    }

    #[track_caller]
    pub fn patch(&self, kind: &Kind, name: &str, patch: &Value) -> Value {
        self.api.patch(&self.path(kind, name), patch)
    }

    #[track_caller]
    pub fn patch_status(&self, kind: &Kind, name: &str, status: &Value) {
        self.patch(
            kind,
            &format!("{name}/status"),
            &json!({ "status": status }),
        );
    }

    pub fn confirm_deletion(&self, kind: &Kind, name: &str, cluster: &str) {
        self.patch(
            kind,
            name,
            &json!({ "metadata": { "annotations": { "hostplane.dev/confirm-deletion": cluster } } }),
        );
    }

    /// A member's pod of the StatefulSet's present template, as its kubelet and the scheduler would report it.
    pub fn create_member(&self, name: &str, revision: &str, condition: (&str, &str)) {
        let mut pod = self.pod("etcd");
        pod["metadata"]["name"] = name.into();
        pod["metadata"]["labels"]["controller-revision-hash"] = revision.into();
        let container = json!({ "name": "etcd", "image": "any", "securityContext": pod["spec"]["containers"][0]["securityContext"] });
        pod["spec"] =
            json!({ "containers": [container], "securityContext": pod["spec"]["securityContext"] });
        self.create(kinds::POD, &pod);
        let condition = json!({ "type": condition.0, "status": condition.1, "lastTransitionTime": "2026-01-01T00:00:00Z" });
        self.patch_status(kinds::POD, name, &json!({ "conditions": [condition] }));
    }

    #[track_caller]
    pub fn delete(&self, kind: &Kind, name: &str) {
        self.api
            .send(Method::DELETE, &self.path(kind, name), &Value::Null)
            .unwrap();
    }
}
