//! The status says how far a control plane has come, and what it waits for.

use hostplane_engine::kinds;
use hostplane_engine::object::Fields;
use serde_json::{Value, json};

use super::highly_available;
use crate::support::hosted::Hosted;
use crate::support::server::PLAIN;
use crate::support::wait_until;

#[test]
fn each_step_of_creation_says_what_it_waits_for() {
    let hosted = Hosted::on(&PLAIN);
    hosted.create_control_plane(&json!({}));
    let operator = hosted.start_operator();
    hosted.expect(kinds::STATEFUL_SET, "etcd");
    hosted.publish_event(&hosted.create_claim("data-etcd-0"), "no storage class");
    hosted.pass(&operator);
    hosted.expect_condition(
        "Available",
        "False/EtcdWaitingForQuorum",
        "claim data-etcd-0 for 1Gi is not bound: no storage class",
    );
    let waiting = hosted
        .expect(kinds::COMPONENT, "kube-apiserver")
        .condition("RolloutComplete")
        .cloned()
        .unwrap();
    assert_eq!(
        [&waiting["reason"], &waiting["message"]],
        ["WaitingForDependencies", "waiting for etcd"]
    );
    assert_eq!(hosted.get(kinds::DEPLOYMENT, "kube-apiserver"), None);

    hosted.report_ready(kinds::STATEFUL_SET, "etcd");
    let mut pod = hosted.pod("kube-apiserver");
    pod["metadata"]["name"] = "api-1".into();
    pod["spec"]["priorityClassName"].take();
    hosted.create(kinds::POD, &pod);
    let state = json!({ "waiting": { "reason": "ErrImagePull", "message": "manifest unknown" } });
    hosted.patch_status(
        kinds::POD,
        "api-1",
        &json!({ "containerStatuses": [{ "name": "kube-apiserver", "state": state }] }),
    );
    hosted.expect_condition(
        "Available",
        "False/WaitingForAvailable",
        "pod api-1: container kube-apiserver waits: manifest unknown",
    );

    hosted.report_ready(kinds::DEPLOYMENT, "kube-apiserver");
    hosted.expect_condition(
        "Available",
        "False/ComponentsNotAvailable",
        "Deployment kube-scheduler has 0 of 1",
    );
    hosted.roll_out(&operator);

    let status = hosted.control_plane()["status"].take();
    assert_eq!(
        status["kubeConfig"],
        json!({ "name": "admin-kubeconfig", "key": "kubeconfig" })
    );
    assert_eq!(
        (&status["initialized"], &status["version"]),
        (&json!(true), &json!("1.34.3"))
    );
    let not_true = status["conditions"]
        .items()
        .iter()
        .filter(|condition| condition["status"] != "True");
    assert_eq!(
        not_true
            .map(|condition| &condition["type"])
            .collect::<Vec<_>>(),
        ["ExternalDNSReachable", "Degraded"]
    );
    for component in hosted.list(kinds::COMPONENT) {
        assert_eq!(component["status"]["version"], "1.34.3");
        assert!(
            component["status"]["conditions"]
                .items()
                .iter()
                .all(|condition| condition["status"] == "True")
        );
    }
}

#[test]
fn one_lost_member_degrades_and_two_end_availability() {
    let (hosted, _operator) = Hosted::available(&highly_available());
    let ready = |count: u8| {
        hosted.patch_status(
            kinds::STATEFUL_SET,
            "etcd",
            &json!({ "readyReplicas": count, "availableReplicas": count }),
        );
    };
    ready(2);
    hosted.expect_condition(
        "Degraded",
        "True/UnavailableReplicas",
        "StatefulSet etcd has 2 of 3 replicas ready",
    );
    hosted.expect_condition("Available", "True", "");
    ready(1);
    hosted.expect_condition("Available", "False/EtcdWaitingForQuorum", "1 of 3");
    hosted.expect_warning("StatefulSet etcd has 1 of 3");
}

#[test]
fn the_controllers_get_a_new_release_only_after_the_api_server() {
    let (hosted, operator) = Hosted::available(&json!({}));
    let image = |name| {
        hosted.pod(name)["spec"]["containers"][0]["image"]
            .text()
            .to_owned()
    };
    let history = || {
        let history = hosted.control_plane()["status"]["controlPlaneVersion"]["history"].take();
        history
            .items()
            .iter()
            .map(|entry| format!("{} {}", entry["version"].text(), entry["state"].text()))
            .collect::<Vec<_>>()
    };
    hosted.change(&json!({ "spec": { "releaseImage": "registry.k8s.io/kube-apiserver:v1.34.4" } }));
    hosted.pass(&operator);
    hosted.report_ready(kinds::STATEFUL_SET, "etcd");
    wait_until("the API server's new image", || {
        image("kube-apiserver").ends_with("v1.34.4")
    });
    hosted.pass(&operator);
    assert!(image("kube-scheduler").ends_with("v1.34.3"));
    assert_eq!(history(), ["1.34.4 Partial", "1.34.3 Completed"]);

    hosted.roll_out(&operator);
    assert!(image("kube-scheduler").ends_with("v1.34.4"));
    assert_eq!(history(), ["1.34.4 Completed", "1.34.3 Completed"]);
}

#[test]
fn other_writers_conditions_and_fields_survive() {
    let (hosted, operator) = Hosted::available(&json!({}));
    let theirs = json!({
        "type": "ClusterVersionAvailable", "status": "False", "reason": "Theirs", "message": "m",
        "lastTransitionTime": "2020-01-01T00:00:00Z",
    });
    hosted.patch_status(
        kinds::CONTROL_PLANE,
        "example",
        &json!({ "conditions": [theirs], "nodeCount": 7 }),
    );
    hosted.expect_condition("Available", "True", "");
    hosted.roll_out(&operator);
    let object: Value = hosted.control_plane();
    assert_eq!(object.condition("ClusterVersionAvailable"), Some(&theirs));
    assert_eq!(object["status"]["nodeCount"], 7);
}

#[test]
fn the_kubeconfig_moves_to_the_secret_that_the_spec_names() {
    let (hosted, operator) = Hosted::available(&json!({}));
    let before = hosted.secret_text("admin-kubeconfig", "kubeconfig");
    let entry = json!({ "name": "mine", "key": "config" });
    hosted.change(&json!({ "spec": { "kubeconfig": entry } }));
    hosted.roll_out(&operator);
    assert_eq!(hosted.control_plane()["status"]["kubeConfig"], entry);
    assert!(hosted.secret_text("mine", "config") == before);
    assert_eq!(hosted.get(kinds::SECRET, "admin-kubeconfig"), None);
}

#[test]
fn every_container_has_a_limit_and_a_kill_for_memory_is_told_even_after_its_restart() {
    let (hosted, _operator) = Hosted::available(
        &json!({ "metadata": { "annotations": { "hostplane.dev/memory-limits": "etcd=1Gi" } } }),
    );
    let etcd = &hosted.pod("etcd")["spec"]["containers"][0];
    assert_eq!(etcd["resources"]["limits"]["memory"], "1Gi");
    assert!(
        etcd["env"]
            .as_array()
            .unwrap()
            .contains(&json!({ "name": "GOMEMLIMIT", "value": "921MiB" }))
    );

    hosted.create_member("etcd-0", "1", ("Ready", "True"));
    let killed = json!({ "exitCode": 137, "reason": "OOMKilled", "finishedAt": format!("{:.0}", jiff::Timestamp::now()) });
    let status = json!({ "name": "etcd", "image": "a", "imageID": "a", "ready": true, "restartCount": 1, "lastState": { "terminated": killed } });
    hosted.patch_status(
        kinds::POD,
        "etcd-0",
        &json!({ "containerStatuses": [status] }),
    );
    hosted.expect_condition(
        "Degraded",
        "True/OutOfMemory",
        "container etcd of pod etcd-0 was killed for lack of memory",
    );
}
