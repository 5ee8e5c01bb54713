//! `hostplane upgrade` over three clusters, in batches of one, while a client writes to each.

use hostplane_engine::object::Fields;
use serde_json::json;

use crate::chaos::{Patient, Toll, Writer};
use crate::cluster::Cluster;
use crate::support::process::Process;
use crate::support::{assert_contains, error_of, stdout_of};

/// Kubernetes 1.33 serves it if asked to, and 1.34 does not.
const GROUP_VERSION: &str = "admissionregistration.k8s.io/v1beta1";
const RESOURCE: &str = "validatingadmissionpolicies";

/// Each cluster has single replicas, so that all fit on one small machine. The toll is their sum,
/// with the longest of their outages.
pub fn run(local: &Cluster, earlier: &str, release: &str) -> Toll {
    let flags = format!("--runtime-config={GROUP_VERSION}=true");
    let annotations = json!({ "hostplane.dev/kube-apiserver-flags": flags });
    let patch = json!({ "metadata": { "labels": { "wave": "1" }, "annotations": annotations } });
    let fleet = ["fleet-a", "fleet-b", "fleet-c"]
        .map(|name| Patient::create_with(local, name, earlier, false, &patch));
    let [first, second, third] = &fleet;
    let (clusters, version) = (&first.clusters, release.rsplit_once(":v").unwrap().1);
    let line = format!("upgrade --selector=wave=1 --batch=1 --to={version}");
    schedule_backups(second);

    third
        .hosted
        .run(&format!("get --raw=/apis/{GROUP_VERSION}/{RESOURCE}"));
    assert_contains(
        error_of(&mut first.command(&line)),
        &format!(
            "0 of 3 clusters upgraded; fleet-c: clients have used APIs that 1.34 removes: {RESOURCE}.v1beta1."
        ),
    );
    // An API server forgets that when it restarts.
    third
        .inside
        .run("delete pods --selector=app=kube-apiserver");
    third.settle();

    let writers = fleet.each_ref().map(|one| Writer::start(&one.kubeconfig));
    let terminal = Process::start(&mut first.command(&line));
    terminal.wait_for_output("fleet-a: waiting for the control plane");
    drop(terminal);
    assert_contains(
        third.manage("status NAME"),
        "Queued: to do: the control plane",
    );
    local
        .kubectl("management", "hostplane")
        .run("delete pods --all");
    assert_contains(stdout_of(&mut first.command(&line)), "fleet-c   Done");
    assert_eq!(
        clusters.list("clusterupgrades").len(),
        2,
        "it found its upgrade again"
    );
    let tolls = writers.map(Writer::finish);

    let rollouts = fleet.each_ref().map(|one| {
        assert_contains(one.hosted.run("get --raw=/version"), version);
        let pool = clusters.get(&format!("nodepool {}", one.name));
        assert_eq!(pool["spec"]["release"]["image"], release);
        clusters.get(&format!("hostedcluster {}", one.name))["status"]["version"]["history"][0]
            .take()
    });
    for [before, after] in rollouts.array_windows() {
        assert!(
            before["completionTime"].text() <= after["startedTime"].text(),
            "{rollouts:?}"
        );
    }
    let backup = clusters.list("jobs").remove(0)["status"]["completionTime"].take();
    let backups = second.manage("get backups NAME");
    assert!(backup.is_string() && backup.text() <= rollouts[1]["startedTime"].text());
    assert_contains(backups, "Schedule ");
    for one in &fleet {
        one.manage("delete cluster NAME --yes");
    }
    Toll {
        acknowledged: tolls.iter().map(|toll| toll.acknowledged).sum(),
        lost: tolls.iter().map(|toll| toll.lost).sum(),
        outage: tolls.iter().map(|toll| toll.outage).max().unwrap(),
    }
}

fn schedule_backups(patient: &Patient) {
    let spec = json!({ "accessModes": ["ReadWriteOnce"], "resources": { "requests": { "storage": "1Gi" } } });
    let metadata = json!({ "name": "fleet" });
    let claim = json!({ "apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata, "spec": spec });
    patient.clusters.apply(&claim);
    // It saves the key, without which no schedule starts.
    patient.back_up();
    patient.annotate("hostplane.dev/backup-to=pvc://fleet hostplane.dev/backup-schedule=@yearly");
    let cron_job = format!("get cronjob hostplane-backup-{}", patient.name);
    (patient.clusters).eventually("had a CronJob", || patient.clusters.succeeds(&cron_job));
}
