//! `add-node` and `remove-node`, on the cluster of the scenario.

use std::fs;
use std::path::PathBuf;
use std::time::SystemTime;

use hostplane_engine::object::Fields;
use serde_json::{Value, json};

use super::cluster::{Cluster, Kubectl, names_in};
use super::host::{self, Footprint};
use crate::support::{assert_contains, error_of};

/// Half of it is left at worst when a worker gets it, and must last a slow machine until it has joined.
const BOOTSTRAP_LIFETIME: &str = "200s";
const POOL_FILE: &str = "/etc/from-the-pool";

pub fn is_ready(hosted: &Kubectl, name: &str) -> bool {
    let ready = r#"--output=jsonpath={.status.conditions[?(@.type=="Ready")].status}"#;
    hosted.run(&format!("get node {name} {ready}")) == "True"
}

fn on_disk(cluster: &Cluster, worker: &str, path: &str) -> PathBuf {
    cluster.dir.join(format!("nodes/{worker}/disk/root{path}"))
}

/// A pool of `example` whose config is the ConfigMap of its own name.
fn create_pool(clusters: &Kubectl, name: &str, mut spec: Value) {
    let example = clusters.get("nodepool example");
    for field in ["clusterName", "release", "platform", "management"] {
        spec[field] = example["spec"][field].clone();
    }
    spec["config"] = json!([{ "name": name }]);
    let kind = (&example["apiVersion"], &example["kind"]);
    clusters
        .apply(&json!({ "apiVersion": kind.0, "kind": kind.1, "metadata": { "name": name }, "spec": spec }));
}

fn give_pool_a_file(clusters: &Kubectl, pool: &str, source: &str) {
    let file = json!({ "path": POOL_FILE, "mode": 0o644, "contents": { "source": source } });
    let config = json!({
        "apiVersion": "machineconfiguration.openshift.io/v1",
        "kind": "MachineConfig",
        "metadata": { "name": pool },
        "spec": { "config": { "ignition": { "version": "3.2.0" }, "storage": { "files": [file] } } },
    });
    clusters.run(&format!(
        "create configmap {pool} --from-literal=config={config}"
    ));
    wait_for_user_data(clusters, pool);
}

pub fn wait_for_user_data(clusters: &Kubectl, pool: &str) {
    let annotations =
        || clusters.get(&format!("nodepool {pool}"))["metadata"]["annotations"].take();
    clusters.eventually("had user data", || {
        annotations()["hostplane.dev/user-data"].is_string()
    });
}

/// Adds the other `machines::WORKERS`, with a bootstrap credential that is about to expire.
pub fn a_pools_label_taint_and_file_reach_its_workers(cluster: &Cluster, hosted: &Kubectl) {
    let (clusters, inside) = (
        cluster.kubectl("management", "clusters"),
        cluster.kubectl("management", "clusters-example"),
    );
    let credential = || inside.get("secret bootstrap-kubeconfig")["data"].take();
    let long_lived = credential();
    clusters.run(&format!(
        "annotate hostedcluster example hostplane.dev/bootstrap-lifetime={BOOTSTRAP_LIFETIME}"
    ));
    inside.eventually("got a short credential", || credential() != long_lived);

    let taint = json!({ "key": "dedicated", "value": "special", "effect": "NoSchedule" });
    create_pool(
        &clusters,
        "special",
        json!({ "nodeLabels": { "size": "large" }, "taints": [taint] }),
    );
    give_pool_a_file(&clusters, "special", "data:,written");
    let ways = "--by=cloud-init,script,kubeadm";
    let added = cluster.succeeds(&["add-node", "example", "--pool=special", ways]);
    for name in ["worker-2", "worker-3", "worker-4"] {
        assert_contains(
            &added,
            &format!("{name} has joined clusters/example in the pool special"),
        );
        assert!(is_ready(hosted, name));
        hosted.eventually("got the label and the taint", || {
            let node = hosted.get(&format!("node {name}"));
            node["metadata"]["labels"]["size"] == "large"
                && node["spec"]["taints"].items().contains(&taint)
        });
    }
    // kubeadm knows nothing of files.
    for name in ["worker-2", "worker-3"] {
        assert_eq!(
            fs::read_to_string(on_disk(cluster, name, POOL_FILE)).unwrap(),
            "written"
        );
    }
    assert!(!on_disk(cluster, "worker-1", POOL_FILE).exists());
}

pub fn a_worker_runs_the_kubelet_that_it_downloaded_and_sees_no_key_of_the_host(cluster: &Cluster) {
    let root = PathBuf::from(format!("/proc/{}/root", cluster.pid("worker-1")));
    assert!(root.join("opt/bin/kubelet").exists() && !root.join("run/programs").exists());
    assert_eq!(names_in(&root.join("run/hostplane")), ["nodes"]);
    assert!(!root.join(cluster.dir.strip_prefix("/").unwrap()).exists());
}

pub fn a_failed_add_node_says_why_and_leaves_nothing(cluster: &Cluster) {
    let clusters = cluster.kubectl("management", "clusters");
    let state = || {
        let folders = ["nodes", "logs"].map(|folder| names_in(&cluster.dir.join(folder)));
        let mut links = host::links_of(cluster.pid("management"));
        links.retain(|link| !link.starts_with("veth"));
        (folders, host::cgroups(cluster), links)
    };
    let before = state();
    cluster.fails(
        &["add-node", "nope"],
        "there is no HostedCluster clusters/nope; the clusters are: clusters/example",
    );
    cluster.fails(
        &["add-node", "example", "-n", "other"],
        "there is no HostedCluster other/example",
    );
    cluster.fails(
        &["add-node", "example", "--pool=nope"],
        "has no NodePool nope; with --pool, choose one of: example",
    );
    cluster.fails(
        &["remove-node", "management"],
        "there is no worker management",
    );

    create_pool(&clusters, "broken", json!({}));
    let add = || error_of(&mut cluster.command(&["add-node", "example", "--pool=broken"]));
    clusters.eventually("quoted the condition", || {
        add().contains("no user data: ValidMachineConfig is False")
    });

    give_pool_a_file(&clusters, "broken", "http://10.250.0.1:8000/absent");
    let complaint = add();
    for part in [
        "Ignition failed on worker-5",
        "10.250.0.1:8000/absent",
        "Nothing is left of worker-5",
    ] {
        assert_contains(&complaint, part);
    }
    assert!(
        !complaint.contains("base64"),
        "the config is shown: {complaint}"
    );
    assert_eq!(state(), before);
}

pub fn a_node_joins_after_the_first_credential_has_expired(cluster: &Cluster, hosted: &Kubectl) {
    let credential = |worker| on_disk(cluster, worker, "/etc/kubernetes/bootstrap-kubeconfig");
    let server = hosted.run("config view --output=jsonpath={.clusters[0].cluster.server}");
    let answer = |worker| {
        let kubectl = cluster.kubectl_with(credential(worker), "default");
        let output = kubectl
            .command(&format!("--server={server} auth whoami"))
            .output()
            .unwrap();
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    };
    assert_contains(answer("worker-1"), "system:bootstrap:node");
    hosted.eventually("refused the old credential", || {
        answer("worker-2").contains("Unauthorized")
    });

    cluster.succeeds(&["add-node", "example", "--pool=special"]);
    assert!(is_ready(hosted, "worker-5") && is_ready(hosted, "worker-2"));
    assert!(on_disk(cluster, "worker-5", POOL_FILE).exists());
    assert!(fs::read(credential("worker-5")).unwrap() != fs::read(credential("worker-2")).unwrap());
}

pub fn remove_node_leaves_nothing(cluster: &Cluster, hosted: &Kubectl, name: &str) {
    let footprint = Footprint::of_node(cluster, name);
    assert_eq!(
        cluster.succeeds(&["remove-node", name]),
        format!("Removed {name}.\n")
    );
    footprint.assert_gone();
    assert!(!cluster.dir.join("nodes").join(name).exists());
    assert!(!hosted.run("get nodes --output=name").contains(name));
}

/// What would change if a worker were provisioned, or joined, a second time.
pub fn identity(cluster: &Cluster, hosted: &Kubectl, name: &str) -> (Value, SystemTime, PathBuf) {
    let uid = hosted.get(&format!("node {name}"))["metadata"]["uid"].take();
    let provisioning = fs::metadata(cluster.dir.join(format!("nodes/{name}/provisioned")))
        .unwrap()
        .modified()
        .unwrap();
    // The file that this leads to is named for the time at which it was issued.
    let certificate = on_disk(
        cluster,
        name,
        "/var/lib/kubelet/pki/kubelet-client-current.pem",
    );
    (uid, provisioning, fs::read_link(certificate).unwrap())
}
