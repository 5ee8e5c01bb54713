//! An infrastructure provider whose machines are the local cluster's workers.
//!
//! It serves the kinds of the Agent provider, for which a NodePool writes templates and whose Nodes
//! need no cloud. It works only while a test waits for something.

use std::cell::Cell;
use std::fs;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use hostplane_engine::kinds::AGENT_CLUSTER;
use hostplane_engine::object::Fields;
use serde_json::{Value, json};

use crate::local::chaos::Patient;
use crate::local::cluster::Kubectl;

const KINDS: [&str; 4] = [
    "AgentCluster",
    "AgentClusterTemplate",
    "AgentMachine",
    "AgentMachineTemplate",
];
const FINALIZER: &str = "hostplane.test/worker";
const PROVIDER_ID: &str = "local://";

/// Its CRDs, which have no schema, and Cluster API's right to their objects.
pub fn install(management: &Kubectl) {
    let (group, version) = (AGENT_CLUSTER.group, AGENT_CLUSTER.version);
    for kind in KINDS {
        let plural = format!("{}s", kind.to_lowercase());
        let schema = json!({ "type": "object", "x-kubernetes-preserve-unknown-fields": true });
        management.apply(&json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": { "name": format!("{plural}.{group}"), "labels": { "cluster.x-k8s.io/v1beta2": version } },
            "spec": {
                "group": group,
                "scope": "Namespaced",
                "names": { "kind": kind, "plural": plural },
                "versions": [{
                    "name": version,
                    "served": true,
                    "storage": true,
                    "schema": { "openAPIV3Schema": schema },
                    "subresources": { "status": {} },
                }],
            },
        }));
    }
    management.apply(&json!({
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "ClusterRole",
        "metadata": { "name": "local-machines", "labels": { "cluster.x-k8s.io/aggregate-to-manager": "true" } },
        "rules": [{ "apiGroups": [group], "resources": ["*"], "verbs": ["*"] }],
    }));
}

pub struct Infrastructure<'a> {
    guest: &'a Patient<'a>,
    /// For the namespace of the Machines.
    place: &'a Kubectl,
    /// The way of `add-node` that suits their bootstrap data.
    way: &'static str,
    /// How many workers Cluster API had cordoned before it let them go.
    pub drained: Cell<usize>,
}

impl<'a> Infrastructure<'a> {
    pub fn new(guest: &'a Patient<'a>, place: &'a Kubectl, way: &'static str) -> Self {
        Self {
            guest,
            place,
            way,
            drained: Cell::new(0),
        }
    }

    /// On giving up, it shows what Cluster API and the operator have reported.
    #[track_caller]
    pub fn run_until(&self, what: &str, holds: impl Fn() -> bool) {
        let started = Instant::now();
        while !holds() {
            assert!(
                started.elapsed() < Duration::from_mins(8),
                "never {what}:\n{}",
                self.place
                    .run("get cluster-api,nodepools --all-namespaces --output=jsonpath={range.items[*]}{.kind}{.status}{\"\\n\"}{end}")
            );
            self.pass();
            std::thread::sleep(Duration::from_secs(2));
        }
        eprintln!("{what} after {:.0?}", started.elapsed());
    }

    fn pass(&self) {
        for object in self.place.list("agentclusters,agentmachines") {
            let is_provisioned = object["status"]["ready"] == true;
            match (object["kind"].text(), object.is_being_deleted()) {
                ("AgentCluster", false) if !is_provisioned => self.report_provisioned(&object),
                ("AgentMachine", false) if !is_provisioned => self.boot(&object),
                ("AgentMachine", true) => self.remove(&object),
                _ => {}
            }
        }
    }

    fn boot(&self, machine: &Value) {
        let Some(user_data) = self.user_data(machine) else {
            return;
        };
        self.patch(
            machine,
            "",
            json!({ "metadata": { "finalizers": [FINALIZER] } }),
        );
        let (local, name) = (self.guest.local, self.guest.name);
        let file = local.scratch.path().join("user-data");
        fs::write(&file, user_data).unwrap();
        let file = file.to_str().unwrap();
        let said = local.succeeds(&["add-node", name, "--by", self.way, "--user-data", file]);
        let (worker, _) = said.lines().last().unwrap().split_once(' ').unwrap();

        // As a cloud's controller manager would. Cluster API finds the Node by this.
        let identity = json!({ "spec": { "providerID": format!("{PROVIDER_ID}{worker}") } });
        self.guest.fetch_kubeconfig();
        let patch = format!("patch node {worker} --patch={identity}");
        self.guest.hosted.run(&patch);
        self.patch(machine, "", identity);
        self.report_provisioned(machine);
    }

    fn user_data(&self, machine: &Value) -> Option<Vec<u8>> {
        let mut owners = machine["metadata"]["ownerReferences"].items().iter();
        let owner = owners.find(|owner| owner["kind"] == "Machine")?;
        let owner = self.place.get(&format!("machine {}", owner["name"].text()));
        let secret = owner["spec"]["bootstrap"]["dataSecretName"].as_str()?;
        let secret = self.place.get(&format!("secret {secret}"));
        BASE64_STANDARD.decode(secret["data"]["value"].text()).ok()
    }

    fn remove(&self, machine: &Value) {
        let id = machine["spec"]["providerID"].text();
        let worker = id.strip_prefix(PROVIDER_ID).unwrap();
        let node = self.guest.hosted.get(&format!("node {worker}"));
        let is_drained = node["spec"]["unschedulable"] == true;
        self.drained.update(|count| count + usize::from(is_drained));
        self.guest.local.succeeds(&["remove-node", worker]);
        self.patch(machine, "", json!({ "metadata": { "finalizers": null } }));
    }

    fn report_provisioned(&self, object: &Value) {
        let status = json!({ "ready": true, "initialization": { "provisioned": true } });
        self.patch(object, " --subresource=status", json!({ "status": status }));
    }

    fn patch(&self, object: &Value, flags: &str, patch: Value) {
        let (kind, name) = (object["kind"].text(), object.name());
        let words = format!("patch {kind} {name} --type=merge --patch={patch}{flags}");
        self.place.run(&words);
    }
}
