use std::net::TcpListener;

use hostplane_engine::kinds;
use hostplane_engine::object::Fields;
use rustix::process::Signal;
use serde_json::json;

use crate::support::hosted::Hosted;
use crate::support::openshift::{IMAGES, OpenShift, VERSION, release};
use crate::support::registry::REGISTRY;
use crate::support::server::PLAIN;
use crate::support::wait_until;

const RELEASE: &str = "ValidReleaseInfo";

#[test]
fn a_release_that_does_not_fit_is_refused_with_the_reason() {
    let cluster = OpenShift::new(&release("4.22.0", &[]).image, &json!({}));
    let operator = cluster.start_operator();
    let move_to = |image: &str| cluster.change(&json!({ "spec": { "releaseImage": image } }));
    cluster.expect_condition(RELEASE, "False/UnsupportedRelease", "is OpenShift 4.22.0");
    cluster.pass(&operator);
    let (refused, writes) = (cluster.control_plane(), cluster.writes().len());
    wait_until("the next second", || {
        let since = refused.condition(RELEASE).unwrap()["lastTransitionTime"]
            .text()
            .parse::<jiff::Timestamp>();
        jiff::Timestamp::now().as_second() > since.unwrap().as_second()
    });
    cluster.pass(&operator);
    assert_eq!(cluster.writes().len(), writes);
    move_to(&format!("{}/no/such:release", REGISTRY.host));
    cluster.expect_condition(RELEASE, "False/InvalidImage", "no/such:release");
    assert_eq!(
        cluster
            .changes()
            .iter()
            .filter(|write| !write.contains("hostedcontrolplanes"))
            .count(),
        0
    );

    move_to(&release(VERSION, &["coredns", "cluster-dns-operator"]).image);
    cluster.expect_condition(
        RELEASE,
        "False/MissingReleaseImages",
        "cluster-dns-operator, coredns",
    );
    wait_until("the other components", || {
        cluster.report_workloads();
        cluster.get(kinds::DEPLOYMENT, "ingress-operator").is_some()
    });
    cluster.expect_condition_of(
        kinds::COMPONENT,
        "dns-operator",
        "RolloutComplete",
        "False",
        "coredns",
    );
    assert!(cluster.get(kinds::DEPLOYMENT, "dns-operator").is_none());

    let whole = release(VERSION, &[]);
    move_to(&whole.image);
    cluster.settle(&operator);
    cluster.expect_condition(RELEASE, "True", "");
    assert_eq!(
        cluster.control_plane()["status"]["controlPlaneVersion"]["desired"]["image"],
        whole.pinned
    );
}

#[test]
fn overrides_apply_once_to_the_control_plane_and_an_outage_blocks_neither_status_nor_pause() {
    // It takes connections and never answers.
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let origin = silent.local_addr().unwrap().to_string();
    let image = release(VERSION, &[]).image.replace(&REGISTRY.host, &origin);
    let cluster = OpenShift::new(&image, &json!({}));
    let mut operator = cluster.start_with(|command| {
        command
            .env(
                "OPENSHIFT_IMG_OVERRIDES",
                format!("{origin}={}", REGISTRY.host),
            )
            .args([
                &format!("--registry-overrides={IMAGES}={IMAGES}/copy,images.te=wrong.test"),
                "--image-overrides=etcd=own.test/etcd:1",
            ])
    });
    cluster.settle(&operator);
    let container = cluster.pod_of("dns-operator")["spec"]["containers"][0].take();
    assert_eq!(
        container["image"],
        format!("{IMAGES}/copy/cluster-dns-operator:{VERSION}")
    );
    let for_guest = container["env"]
        .items()
        .iter()
        .find(|variable| variable["name"] == "IMAGE")
        .unwrap();
    assert_eq!(for_guest["value"], format!("{IMAGES}/coredns:{VERSION}"));
    assert_eq!(
        cluster.pod("etcd")["spec"]["containers"][0]["image"],
        "own.test/etcd:1"
    );

    operator.process.end(Signal::TERM);
    let _without_the_mirror = cluster.start_operator();
    cluster.expect_condition(RELEASE, "Unknown", "waiting for the registry");
    cluster.delete(kinds::SECRET, "kcm-server");
    cluster.expect(kinds::SECRET, "kcm-server");
    cluster.change(&json!({ "spec": { "pausedUntil": "true" } }));
    cluster.expect_condition("ReconciliationActive", "False/ReconciliationPaused", "");
    cluster.patch_status(
        kinds::STATEFUL_SET,
        "etcd",
        &json!({ "readyReplicas": 0, "availableReplicas": 0 }),
    );
    cluster.expect_condition("Available", "False/EtcdWaitingForQuorum", "");
}

#[test]
fn the_operator_waits_for_a_control_plane_and_names_the_rights_that_openshift_needs() {
    let hosted = Hosted::on(&PLAIN);
    let operator = hosted.start_operator();
    hosted
        .create_control_plane(&json!({ "spec": { "releaseImage": release(VERSION, &[]).image } }));
    hosted.expect_condition(
        RELEASE,
        "False/InvalidImage",
        "expected REPOSITORY/kube-apiserver",
    );
    hosted.expect_condition(RELEASE, "False/InvalidImage", "must allow it to list Jobs");
    operator.process.wait_for_output("may not list Jobs");

    let cluster = OpenShift::new(&release("4.20.1", &[]).image, &json!({}));
    let mut object = cluster.control_plane();
    cluster.delete(kinds::CONTROL_PLANE, "example");
    let _operator = cluster.start_operator();
    object["metadata"] = json!({ "name": "example" });
    cluster.create(kinds::CONTROL_PLANE, &object);
    cluster.expect_condition(RELEASE, "False/UnsupportedRelease", "4.20.1");
}
