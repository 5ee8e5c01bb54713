//! HyperShift's own operator and ours get the same pools in turn.

mod recording;

use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use hostplane_api::workers::OPERATOR_IMAGE;
use hostplane_api::workers::token::REACHED;

use super::openshift::CORE;
use super::*;
use crate::support::process::Process;
use crate::support::programs::{self, hypershift_manifests};
use crate::support::registry::REGISTRY;
use crate::support::server::Server;
use crate::support::{documents, project_file, stdout_of};

const WRITTEN: &str = "machinedeployments,machinesets,machinehealthchecks,awsmachinetemplates,azuremachinetemplates,\
    kubevirtmachinetemplates,agentmachinetemplates,secrets,configmaps";
const USER: &str = "hypershift";

static SERVER: LazyLock<Server> = LazyLock::new(Server::bare);

struct Rig {
    fleet: Fleet,
    clusters: Vec<Value>,
    release: String,
    scratch: tempfile::TempDir,
}

#[test]
fn both_operators_write_the_same_and_ours_takes_over_without_replacing_a_machine() {
    let Some(folder) = programs::folder() else {
        return;
    };
    let scratch = tempfile::tempdir().unwrap();
    let front = REGISTRY.secure_front(scratch.path(), "127.0.0.1");
    let rig = Rig::new(&folder, &front.host, scratch);
    let start_ours = || {
        let mut command = rig.fleet.operator_command();
        command.env(
            "OPENSHIFT_IMG_OVERRIDES",
            format!("{}={}", front.host, REGISTRY.host),
        );
        Operator::start(command.arg("--controllers=nodepool")).started()
    };

    rig.create_pools();
    let original = rig.start_hypershift(&folder);
    let theirs = rig.settled("ValidGeneratedPayload");
    drop(original);

    let operator = start_ours();
    let taken_over = rig.settled("ReconciliationSucceeded");
    assert_eq!(identities(&taken_over), identities(&theirs));
    drop(operator);

    rig.remove_pools();
    rig.create_pools();
    let _operator = start_ours();
    let ours = rig.settled("ReconciliationSucceeded");
    let [theirs, ours] = [theirs, ours].map(|objects| recording::record(&objects));
    let (differences, stale) = recording::compare(&theirs, &ours, include_str!("differences.txt"));
    println!("{} values of HyperShift's were compared", theirs.len());
    assert!(
        differences.is_empty() && stale.is_empty(),
        "{}\nno longer different: {stale:?}",
        differences.join("\n")
    );
}

/// All that would replace a machine or lock one out if it changed.
fn identities(objects: &[Value]) -> Vec<Value> {
    let identity = |object: &Value| {
        let spec = &object["spec"]["template"]["spec"];
        let is_template = object["kind"].text().ends_with("Template");
        let of_group = [
            &spec["bootstrap"],
            &spec["infrastructureRef"]["name"],
            &spec["version"],
            &spec["failureDomain"],
        ];
        json!([
            object.name(),
            is_template.then_some(spec),
            of_group,
            object["data"]["token"]
        ])
    };
    objects.iter().map(identity).collect()
}

impl Rig {
    fn new(folder: &Path, registry: &str, scratch: tempfile::TempDir) -> Self {
        let mut objects = hypershift_manifests(folder, "unused");
        objects.retain(|object| {
            ["CustomResourceDefinition", "Namespace"].contains(&object["kind"].text())
        });
        objects.extend(leave_clusters_alone());
        let file = scratch.path().join("objects.json");
        fs::write(
            &file,
            json!({ "apiVersion": "v1", "kind": "List", "items": objects }).to_string(),
        )
        .unwrap();
        stdout_of(SERVER.kubectl().args(["create", "--filename"]).arg(file));
        stdout_of(
            SERVER
                .kubectl()
                .args(["wait", "crd", "--all", "--for=condition=Established"]),
        );

        let listing =
            json!({ "publisher": "someone", "offer": "os", "sku": "v2", "version": "9.6.1" });
        let images = json!({
            "images": {
                "aws": { "regions": { "eu-west-1": { "image": "ami-release" } } },
                "kubevirt": { "digest-ref": "images.example/os@sha256:aa" },
            },
            "rhel-coreos-extensions": { "marketplace": { "azure": { "no-purchase-plan": { "hyperVGen2": listing } } } },
        });
        let labels = fs::read_to_string(project_file("images/overlay/labels")).unwrap();
        let labels = Vec::from_iter(labels.lines().map(|label| (label, "true")));
        let pushed = REGISTRY.release(
            "4.21.0",
            &labels,
            &json!({ "architectures": { "x86_64": images } }),
        );
        let rig = Self {
            fleet: Fleet::on(&SERVER),
            clusters: documents(&project_file(
                "tests/blackbox/node_pool/beside_hypershift/clusters.yaml",
            )),
            release: pushed.image.replace(&REGISTRY.host, registry),
            scratch,
        };
        put_config(&rig.fleet, "extra", &machine_config("extra", "one"));
        let operator = pushed.components["hypershift"].replace(&REGISTRY.host, registry);
        rig.clusters
            .iter()
            .for_each(|cluster| rig.create_cluster(cluster, &operator));
        rig
    }

    fn create_cluster(&self, cluster: &Value, operator: &str) {
        let name = cluster["name"].text();
        let spec = json!({ "infraID": format!("{name}-x1"), "release": { "image": self.release }, "clusterID": "00000000-0000-4000-8000-000000000001" });
        let mut patch =
            json!({ "metadata": { "annotations": { OPERATOR_IMAGE: operator } }, "spec": spec });
        merge(&mut patch["spec"], &cluster["spec"]);
        let plane = Scene::play_cluster(&self.fleet, name, &patch);
        let status = json!({
            "payloadArch": "AMD64",
            "platform": { "aws": { "defaultWorkerSecurityGroupID": "sg-default" } },
        });
        self.fleet
            .patch_status(kinds::HOSTED_CLUSTER, name, &status);
        // An API server on loopback would be reached without the proxy.
        let kubeconfig = self.fleet.secret_text("kubeconfig", "kubeconfig");
        let kubeconfig = kubeconfig.replace("127.0.0.1", "api.invalid");
        self.fleet
            .put_secret("kubeconfig", &[("kubeconfig", kubeconfig.as_bytes())]);
        // The parent adds the third.
        for core in &CORE[..2] {
            openshift::put_core_config_in(&plane, core, "one");
        }
    }

    fn create_pools(&self) {
        for cluster in &self.clusters {
            for (name, spec) in cluster["pools"].as_object().unwrap() {
                let name = format!("{}-{name}", cluster["name"].text());
                let usual = json!({ "clusterName": cluster["name"], "release": { "image": self.release }, "replicas": 2 });
                let mut pool = pool(&json!({ "metadata": { "name": name }, "spec": usual }));
                merge(&mut pool["spec"], spec);
                self.fleet.create(kinds::NODE_POOL, &pool);
            }
        }
    }

    /// While no operator runs.
    fn remove_pools(&self) {
        for object in self
            .fleet
            .list(kinds::NODE_POOL)
            .into_iter()
            .chain(self.written())
        {
            let words = [
                object["kind"].text(),
                object.name(),
                "--namespace",
                object.namespace(),
            ];
            let patch = [
                "--type=merge",
                r#"--patch={"metadata":{"finalizers":null}}"#,
            ];
            stdout_of(SERVER.kubectl().arg("patch").args(words).args(patch));
            stdout_of(SERVER.kubectl().arg("delete").args(words));
        }
    }

    fn start_hypershift(&self, folder: &Path) -> Process {
        Process::start(
            Command::new(folder.join("hypershift/usr/bin/hypershift-operator"))
                .env_clear()
                .env("KUBECONFIG", SERVER.kubeconfig(USER, "system:masters"))
                .env("SSL_CERT_FILE", self.scratch.path().join("ca.crt"))
                // So that it can reach only loopback.
                .envs(["HTTP_PROXY", "HTTPS_PROXY"].map(|name| (name, "http://127.0.0.1:1")))
                .env("AWS_EC2_METADATA_DISABLED", "true")
                .envs([("MY_NAMESPACE", "hypershift"), ("MY_NAME", "operator")])
                .args(["run", "--control-plane-operator-image=unused"]),
        )
    }

    /// It plays ignition-server until each pool has the condition and its machines, and nothing changes any more.
    fn settled(&self, condition: &str) -> Vec<Value> {
        let mut last = Vec::new();
        wait_until("the pools to settle", || {
            std::thread::sleep(std::time::Duration::from_secs(3));
            let (pools, written) = (self.fleet.list(kinds::NODE_POOL), self.written());
            for token in written
                .iter()
                .filter(|one| one.name().starts_with("token-") && one.annotation(REACHED).is_none())
            {
                let served = json!({ "metadata": { "annotations": { REACHED: "True" } }, "stringData": { "reason": "AsExpected", "message": "served" } });
                let path = format!(
                    "/api/v1/namespaces/{}/secrets/{}",
                    token.namespace(),
                    token.name()
                );
                self.fleet.api.patch(&path, &served);
            }
            let is_done = |pool: &Value| {
                pool.condition(condition)
                    .is_some_and(|found| found["status"] == "True")
                    && written.iter().any(|group| group.name() == pool.name())
            };
            pools.iter().all(is_done) && std::mem::replace(&mut last, written.clone()) == written
        });
        last
    }

    fn written(&self) -> Vec<Value> {
        let list =
            stdout_of(
                SERVER
                    .kubectl()
                    .args(["get", WRITTEN, "--all-namespaces", "--output=json"]),
            );
        let list: Value = serde_json::from_str(&list).unwrap();
        let is_of_a_pool = |object: &&Value| {
            ["-least", "-most"]
                .iter()
                .any(|end| object.name().contains(end))
        };
        list["items"]
            .items()
            .iter()
            .filter(is_of_a_pool)
            .cloned()
            .collect()
    }
}

/// HyperShift's operator has no flag that would start only its controller of pools.
fn leave_clusters_alone() -> [Value; 2] {
    let object = |kind: &str, spec: Value| json!({ "apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": { "name": USER }, "spec": spec });
    let rule = json!({ "operations": ["*"], "apiGroups": ["*"], "apiVersions": ["*"], "resources": ["hostedclusters", "hostedclusters/status"] });
    let validation = json!({ "expression": format!("request.userInfo.username != '{USER}'") });
    [
        object(
            "ValidatingAdmissionPolicy",
            json!({ "matchConstraints": { "resourceRules": [rule] }, "validations": [validation] }),
        ),
        object(
            "ValidatingAdmissionPolicyBinding",
            json!({ "policyName": USER, "validationActions": ["Deny"] }),
        ),
    ]
}
