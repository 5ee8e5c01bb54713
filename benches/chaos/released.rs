//! From a build of the last release to this one, with a worker and a backup.

use std::fs;
use std::path::Path;
use std::process::Command;

use hostplane_engine::object::Fields;
use serde_json::Value;

use crate::chaos::{self, Patient, Toll};
use crate::cluster::Cluster;
use crate::support::stdout_of;
use crate::workloads::start_pod;

const NAME: &str = "older";

/// It returns the toll of the move. The old backup is restored afterwards.
pub fn run(released: &Path) -> Toll {
    let local = Cluster::new();
    // The folder's name has a colon, at which KUBECONFIG would be split.
    let kubeconfig = local.scratch.path().join("released.kubeconfig");
    std::os::unix::fs::symlink(local.dir.join("management.kubeconfig"), &kubeconfig).unwrap();
    let run = |words: &[&str]| {
        let mut command = Command::new(released);
        stdout_of(
            command
                .args(words)
                .env("KUBECONFIG", &kubeconfig)
                .current_dir(&local.scratch),
        )
    };
    let dir = local.dir.to_str().unwrap();
    run(&["local", "up", "--nodes=0", "--dir", dir]);
    let release = format!("--release-image={}", chaos::release(&local));
    run(&[
        "create",
        "cluster",
        NAME,
        &release,
        "--address=10.250.0.1",
        "--highly-available",
        "--annotation=hostplane.dev/spread=preferred",
    ]);
    let patient = Patient::named(&local, NAME);
    fs::write(
        &patient.kubeconfig,
        run(&["local", "kubeconfig", NAME, "--dir", dir]),
    )
    .unwrap();
    patient.clusters.eventually("had user data", || {
        patient
            .clusters
            .get(&format!("nodepool {NAME}"))
            .annotation("hostplane.dev/user-data")
            .is_some()
    });
    run(&["local", "add-node", NAME, "--dir", dir]);
    start_pod(&patient.hosted, "before", "worker-1");
    patient
        .hosted
        .run("create secret generic before --from-literal=value=kept");
    patient.settle();
    let backup = local.scratch.path().join(run(&["backup", NAME]).trim());
    patient.hosted.run("create configmap after");

    let lives = |pods: Vec<Value>| {
        let restarts = |pod: &Value| {
            pod["status"]["containerStatuses"]
                .items()
                .iter()
                .map(|status| status["restartCount"].count())
                .sum::<u64>()
        };
        pods.iter()
            .map(|pod| (pod.uid().to_owned(), restarts(pod)))
            .collect::<Vec<_>>()
    };
    let all = || {
        (
            lives(patient.inside.list("pods")),
            lives(patient.hosted.list("pods --all-namespaces")),
        )
    };
    let (before, worker) = (all(), patient.hosted.get("node worker-1").uid().to_owned());
    let is_intact = |pod: &str| {
        assert_eq!(
            patient
                .hosted
                .run("get secret before --output=go-template={{.data.value|base64decode}}"),
            "kept"
        );
        assert_eq!(patient.hosted.get("node worker-1").uid(), worker);
        start_pod(&patient.hosted, pod, "worker-1");
    };
    let toll = patient.endure(|_| {
        local.succeeds(&["up", "--nodes=0"]);
        patient.inside.eventually("told of the update", || {
            patient.condition("UpToDate")["status"] == "False"
        });
        // The newer commands work with the older pods.
        patient.back_up();
        patient.settle();
        assert_eq!(all(), before, "a newer operator restarted a pod");
        patient.manage("repin NAME");
    });
    assert!(
        patient.condition("UpToDate")["status"] == "True"
            && all().0.iter().all(|pod| !before.0.contains(pod))
    );
    is_intact("after-repin");

    stdout_of(patient.command("restore NAME --force --from").arg(backup));
    patient.settle();
    assert!(!patient.hosted.succeeds("get configmap after"));
    is_intact("after-restore");

    // At its next start, the worker's disk gets a system.
    local.succeeds(&["down"]);
    local.succeeds(&["up", "--nodes=0"]);
    patient.clusters.eventually("came back", || {
        local
            .command(&["status"])
            .output()
            .unwrap()
            .status
            .success()
    });
    is_intact("after-reboot");
    toll
}
