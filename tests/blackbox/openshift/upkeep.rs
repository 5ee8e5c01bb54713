//! Hibernation, and the control plane's part in a restore.

use std::collections::BTreeMap;

use hostplane_api::hypershift;
use hostplane_api::upkeep::{HIBERNATE, HIBERNATED};
use hostplane_engine::kinds;
use hostplane_engine::object::Fields;
use serde_json::{Value, json};

use crate::support::openshift::OpenShift;
use crate::support::{assert_contains, wait_until};

const OPERAND: &str = "ovnkube-control-plane";

/// The spec of each workload, by its name.
fn specs(cluster: &OpenShift) -> BTreeMap<String, Value> {
    let workloads =
        [kinds::DEPLOYMENT, kinds::STATEFUL_SET, kinds::CRON_JOB].map(|kind| cluster.list(kind));
    let named = |workload: &Value| (workload.name().to_owned(), workload["spec"].clone());
    workloads.iter().flatten().map(named).collect()
}

fn with_replicas(cluster: &OpenShift) -> Vec<String> {
    let mut specs = specs(cluster);
    specs.retain(|_, spec| spec["replicas"].as_u64() > Some(0) || spec["suspend"] == false);
    specs.into_keys().collect()
}

#[track_caller]
fn await_only(cluster: &OpenShift, running: &[&str]) {
    wait_until("the others to stop", || {
        // In this order, or a workload that stops between the two would never be reported.
        let have_stopped = with_replicas(cluster) == running;
        cluster.report_workloads() == 0 && have_stopped
    });
}

fn create_deployment(cluster: &OpenShift, name: &str, labels: &Value) {
    let (selected, container) = (
        json!({ "app": name }),
        json!({ "name": name, "image": "a" }),
    );
    let template =
        json!({ "metadata": { "labels": selected }, "spec": { "containers": [container] } });
    let spec =
        json!({ "replicas": 3, "selector": { "matchLabels": selected }, "template": template });
    cluster.create(
        kinds::DEPLOYMENT,
        &json!({ "metadata": { "name": name, "labels": labels }, "spec": spec }),
    );
}

#[test]
fn hibernation_stops_the_operands_too_and_waking_leaves_every_spec_as_it_was() {
    let (cluster, operator) = OpenShift::available(&json!({}));
    create_deployment(&cluster, OPERAND, &json!({}));
    create_deployment(
        &cluster,
        "driver",
        &json!({ hypershift!("managed-by"): "cluster-storage-operator" }),
    );
    create_deployment(&cluster, "users-own", &json!({}));
    cluster.settle(&operator);
    let before = specs(&cluster);

    cluster.annotate(HIBERNATE, Some("true"));
    wait_until("all but etcd to stop", || {
        with_replicas(&cluster) == ["etcd", "users-own"]
    });
    for writer in [
        "kube-apiserver",
        "openshift-apiserver",
        "openshift-oauth-apiserver",
    ] {
        cluster.pass(&operator);
        assert_eq!(with_replicas(&cluster), ["etcd", "users-own"]);
        cluster.report_ready(kinds::DEPLOYMENT, writer);
    }
    await_only(&cluster, &["users-own"]);
    cluster.expect_condition(HIBERNATED, "True/Hibernated", "");
    cluster.expect_condition("Available", "False/Hibernated", "");

    cluster.annotate(HIBERNATE, None);
    cluster.settle(&operator);
    cluster.expect_condition(HIBERNATED, "False/AsExpected", "");
    assert_eq!(specs(&cluster), before);
}

#[test]
fn etcd_has_the_launcher_only_from_a_restore_on() {
    let (cluster, operator) = OpenShift::available(&json!({}));
    let before = specs(&cluster);
    let begin = |number: u64| {
        let (kind, name) = (kinds::RESTORE, hostplane_api::restore::name(number));
        let object = json!({ "apiVersion": kind.api_version(), "kind": kind.name, "metadata": { "name": name }, "spec": { "number": number } });
        cluster.create(kind, &object);
        name
    };
    let enter = |name: &str, phase: &str| {
        cluster.patch_status(
            kinds::RESTORE,
            name,
            &json!({ "phase": phase, "since": "2026-01-01T00:00:00Z" }),
        );
    };
    let command =
        || specs(&cluster)["etcd"]["template"]["spec"]["containers"][0]["command"].to_string();

    let (usual, abandoned) = (command(), begin(1));
    cluster.settle(&operator);
    assert_contains(command(), r#""--volume=/var/lib","#);
    let mut changed = specs(&cluster);
    changed.retain(|name, spec| before[name] != *spec);
    assert_eq!(Vec::from_iter(changed.into_keys()), ["etcd"]);
    cluster.delete(kinds::RESTORE, &abandoned);
    cluster.settle(&operator);
    assert_eq!(command(), usual);

    let restore = begin(2);
    cluster.settle(&operator);
    let earlier = operator.process.output().len();
    enter(&restore, "StoppingWrites");
    await_only(&cluster, &["etcd"]);
    // Else its ReplicaSet would have the time to start another pod.
    let log = operator.process.output().split_off(earlier);
    let (_, first) = log.split_once(r#""object":"Deployment "#).unwrap();
    assert!(first.starts_with("kube-apiserver"), "{log}");
    cluster.expect_condition("Available", "False/EtcdRestoring", "StoppingWrites");
    enter(&restore, "Switching");
    await_only(&cluster, &[]);
    enter(&restore, "Succeeded");
    cluster.settle(&operator);
    // A member that was away must still learn that its data is outdated.
    cluster.delete(kinds::RESTORE, &restore);
    cluster.settle(&operator);
    assert_contains(command(), r#""--restore=2","#);
}
