//! A local management cluster with the release, and the one OpenShift cluster that it hosts.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use hostplane_api::hypershift;
use hostplane_api::workers::OPERATOR_IMAGE;
use hostplane_engine::object::{self, Fields};
use hostplane_engine::{Live, Rollout, kinds};
use serde_json::{Value, json};

use super::release::{HOST, Release};
use crate::local::chaos::manage;
use crate::local::cluster::{Cluster, Kubectl};
use crate::support::fleet::example_of;
use crate::support::hosted::merge;
use crate::support::process::{Process, tool};
use crate::support::{HOSTPLANE, stdout_of};

pub const NAME: &str = "demo";
pub const ADDRESS: &str = "10.250.0.1";
const CATALOGS: [&str; 4] = [
    "certified-operators",
    "community-operators",
    "redhat-marketplace",
    "redhat-operators",
];
/// The folder has no program for these, nor for the catalogs.
const WITHOUT_PROGRAM: &str = "capi-provider,catalog-operator,cluster-api,cluster-autoscaler,\
    cluster-image-registry-operator,cluster-network-operator,cluster-node-tuning-operator,cluster-policy-controller,\
    cluster-storage-operator,csi-snapshot-controller-operator,dns-operator,ingress-operator,machine-approver,\
    olm-operator,openshift-controller-manager,openshift-route-controller-manager,packageserver";

pub struct Site {
    /// It ends before the cluster is purged.
    _registry: Process,
    pub local: Cluster,
    pub release: Release,
    /// The management node's first process.
    node: String,
    pub clusters: Kubectl,
    pub inside: Kubectl,
}

impl Site {
    pub fn start(folder: &Path) -> Self {
        let local = Cluster::new();
        local.succeeds(&["up", "--nodes=0"]);
        stdout_of(&mut manage(&local, "delete cluster example --yes"));
        let node = local.pid("management").to_string();
        Self {
            _registry: serve_with_tls(&local, &node),
            release: Release::push(&local, folder),
            clusters: local.kubectl("management", "clusters"),
            inside: local.kubectl("management", &format!("clusters-{NAME}")),
            node,
            local,
        }
    }

    /// On our image, with a pool.
    pub fn create_cluster(&self) {
        let release = json!({ "image": self.release.image });
        let mut annotations = json!({ OPERATOR_IMAGE: self.release.overlay });
        // HyperShift would look for it in a release on the internet.
        annotations[hypershift!("capi-manager-image")] = self.release.idle.as_str().into();
        // HyperShift's own pods meet `restricted` only with what OpenShift's admission adds.
        annotations[hypershift!("pod-security-admission-label-override")] = "baseline".into();
        let mut idle = WITHOUT_PROGRAM.to_owned();
        for catalog in CATALOGS {
            annotations[format!("hypershift.openshift.io/{catalog}-catalog-image")] =
                self.release.idle.as_str().into();
            idle += &format!(",{catalog}-catalog");
        }
        annotations[hypershift!("debug-deployments")] = idle.into();
        let strategy = json!({ "type": "NodePort", "nodePort": { "address": ADDRESS } });
        let services = ["APIServer", "OAuthServer", "Konnectivity", "Ignition"]
            .map(|service| json!({ "service": service, "servicePublishingStrategy": strategy }));
        let [mut hosted, mut pool] = [kinds::HOSTED_CLUSTER, kinds::NODE_POOL].map(example_of);
        let spec = json!({
            "release": release,
            "services": services,
            "pullSecret": { "name": "pull-secret" },
            "networking": {
                "networkType": "OVNKubernetes",
                "clusterNetwork": [{ "cidr": "10.132.0.0/14" }],
                "serviceNetwork": [{ "cidr": "172.31.0.0/16" }],
            },
        });
        merge(
            &mut hosted,
            &json!({ "metadata": { "name": NAME, "annotations": annotations }, "spec": spec }),
        );
        merge(
            &mut pool,
            &json!({ "metadata": { "name": NAME }, "spec": { "release": release, "clusterName": NAME, "replicas": 0 } }),
        );
        let mut secret = secret("pull-secret", ".dockerconfigjson", r#"{"auths":{}}"#);
        secret["type"] = "kubernetes.io/dockerconfigjson".into();
        [secret, hosted, pool]
            .iter()
            .for_each(|object| self.clusters.apply(object));
    }

    /// Until it is Available, and each of its pods is of the present template and ready.
    #[track_caller]
    pub fn settle(&self) {
        let is_complete = |object: Value| {
            let kind = if object["kind"] == "Deployment" {
                kinds::DEPLOYMENT
            } else {
                kinds::STATEFUL_SET
            };
            Rollout::of(&Live::<()>::new(kind, object)).is_complete()
        };
        let is_quiet = |pod: &Value| !pod.is_being_deleted();
        self.inside.patiently("settled", || {
            holds(&self.cluster(), "Available")
                && self
                    .inside
                    .list("controlplanecomponents")
                    .iter()
                    .all(|one| holds(one, "Available"))
                && self
                    .inside
                    .list("deployments,statefulsets")
                    .into_iter()
                    .all(is_complete)
                && self.inside.list("pods").iter().all(is_quiet)
        });
    }

    /// Returns the components whose pod it has restarted.
    pub fn hand_to(&self, image: &str) -> BTreeSet<String> {
        let before = self.pods();
        let patch = json!({ "metadata": { "annotations": { OPERATOR_IMAGE: image } } });
        self.clusters.run(&format!(
            "patch hostedcluster {NAME} --type=merge --patch={patch}"
        ));
        self.inside.patiently("had the other operator's pods", || {
            let templates = self
                .inside
                .run("get deployments,statefulsets --output=jsonpath={..spec.template.spec}");
            let other = [&self.release.original, &self.release.overlay]
                .into_iter()
                .find(|one| *one != image);
            !templates.contains(&format!(r#""image":"{}""#, other.unwrap()))
        });
        self.settle();
        let is_new = |(component, pod): &(String, String)| before.get(component) != Some(pod);
        self.pods()
            .into_iter()
            .filter(is_new)
            .map(|(component, _)| component)
            .collect()
    }

    pub fn cluster(&self) -> Value {
        self.clusters.get(&format!("hostedcluster {NAME}"))
    }

    /// The IDs of the pods that run, by their component.
    pub fn pods(&self) -> BTreeMap<String, String> {
        let pods = self
            .inside
            .list("pods --field-selector=status.phase=Running");
        let entry = |pod: &Value| {
            let component = pod.label(hypershift!("control-plane-component"))?;
            Some((component.into(), pod["metadata"]["uid"].text().into()))
        };
        pods.iter().filter_map(entry).collect()
    }

    pub fn entry(&self, secret: &str, key: &str) -> String {
        let secret = self.inside.get(&format!("secret {secret}"));
        String::from_utf8(object::data(kinds::SECRET, &secret).remove(key).unwrap()).unwrap()
    }

    /// With the addresses that the cluster publishes in reach.
    pub fn near(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = near(&self.node, program);
        command.env("SSL_CERT_FILE", self.local.dir.join("pki/ca.crt"));
        command
    }

    /// `words` are split at spaces.
    pub fn manage(&self, words: &str) -> Command {
        let config = fs::read_to_string(self.local.dir.join("management.kubeconfig")).unwrap();
        let mut config = hostplane_runtime::yaml::documents(&config)
            .unwrap()
            .remove(0);
        config["clusters"][0]["cluster"]["server"] = format!("https://{ADDRESS}:6443").into();
        let mut command = self.near(HOSTPLANE);
        command
            .env(
                "KUBECONFIG",
                self.file("near.kubeconfig", &config.to_string()),
            )
            .env("XDG_DATA_HOME", self.local.scratch.path())
            .current_dir(self.local.scratch.path())
            .args(words.split(' '));
        command
    }

    /// kubectl, with the kubeconfig that the HostedCluster's status names.
    pub fn guest(&self, words: &str) -> Command {
        let name = self.cluster()["status"]["kubeconfig"]["name"].take();
        let secret = self.clusters.get(&format!("secret {}", name.text()));
        let config = object::data(kinds::SECRET, &secret)
            .remove("kubeconfig")
            .unwrap();
        self.kubectl_with(&String::from_utf8(config).unwrap(), words)
    }

    pub fn kubectl_with(&self, kubeconfig: &str, words: &str) -> Command {
        let mut command = self.near(tool("kubectl").get_program());
        command
            .env("KUBECONFIG", self.file("guest.kubeconfig", kubeconfig))
            .env(
                "KUBECACHEDIR",
                self.local.scratch.path().join("guest-cache"),
            )
            .arg("--request-timeout=30s")
            .args(words.split(' '));
        command
    }

    pub fn file(&self, name: &str, content: &str) -> PathBuf {
        let path = self.local.scratch.path().join(name);
        fs::write(&path, content).unwrap();
        path
    }
}

pub fn holds(object: &Value, condition: &str) -> bool {
    object
        .condition(condition)
        .is_some_and(|found| found["status"] == "True")
}

pub fn secret(name: &str, key: &str, text: &str) -> Value {
    json!({ "apiVersion": "v1", "kind": "Secret", "metadata": { "name": name }, "stringData": { key: text } })
}

fn near(node: &str, program: impl AsRef<OsStr>) -> Command {
    let mut command = tool("nsenter");
    command
        .env_clear()
        .env("RES_OPTIONS", "attempts:0")
        .args(["--net", "--target", node])
        .arg(program);
    command
}

/// It borrows the kubelet's certificate, which is for the node's address. containerd goes on pulling in plain HTTP.
fn serve_with_tls(local: &Cluster, node: &str) -> Process {
    let hosts = local.dir.join("nodes/management/config/registries");
    fs::create_dir_all(hosts.join(HOST)).unwrap();
    fs::copy(
        hosts.join(format!("{ADDRESS}:5000/hosts.toml")),
        hosts.join(HOST).join("hosts.toml"),
    )
    .unwrap();
    let [certificate, key] =
        ["crt", "key"].map(|end| local.dir.join(format!("pki/kubelet-serving.{end}")));
    let config = json!({
        "version": "0.1",
        "log": { "accesslog": { "disabled": true }, "level": "warn" },
        "storage": { "filesystem": { "rootdirectory": local.dir.join("registry") } },
        "http": { "addr": HOST, "tls": { "certificate": certificate, "key": key } },
    });
    let file = local.scratch.path().join("registry.json");
    fs::write(&file, config.to_string()).unwrap();
    Process::start(
        near(node, tool("docker-registry").get_program())
            .arg("serve")
            .arg(file),
    )
}
