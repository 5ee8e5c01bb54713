//! Pause, deletion, and control planes that are not this operator's.

use hostplane_engine::kinds;
use hostplane_engine::object::Fields;
use serde_json::json;

use crate::support::hosted::Hosted;
use crate::support::operator::Operator;
use crate::support::server::PLAIN;
use crate::support::wait_until;

#[test]
fn a_pause_stops_all_but_the_status_and_ends_by_itself() {
    let (hosted, operator) = Hosted::available(&json!({}));
    let pause = |until: &str| hosted.change(&json!({ "spec": { "pausedUntil": until } }));
    pause("true");
    hosted.expect_condition(
        "ReconciliationActive",
        "False/ReconciliationPaused",
        "spec.pausedUntil",
    );
    let before = hosted.changes();
    hosted.delete(kinds::DEPLOYMENT, "kube-apiserver");
    hosted.expect_condition("Available", "False/NotFound", "paused");
    hosted.pass(&operator);
    assert_eq!(hosted.changes(), before);

    pause(&format!(
        "{:.0}",
        jiff::Timestamp::now() + jiff::SignedDuration::from_secs(3)
    ));
    hosted.expect_condition("ReconciliationActive", "True/AsExpected", "");
    hosted.expect(kinds::DEPLOYMENT, "kube-apiserver");
}

#[test]
fn deletion_removes_all_but_the_volumes_and_the_keys_also_while_paused() {
    let (hosted, _operator) = Hosted::available(&json!({}));
    assert_eq!(
        hosted.control_plane()["metadata"]["finalizers"],
        json!(["hypershift.openshift.io/finalizer"])
    );
    hosted.create_claim("data-etcd-0");
    let (key, control_plane) = (
        hosted.expect(kinds::SECRET, "root-ca"),
        hosted.control_plane(),
    );
    hosted.change(&json!({ "spec": { "pausedUntil": "true" } }));
    hosted.delete(kinds::CONTROL_PLANE, "example");

    let names = |kind| {
        hosted
            .list(kind)
            .iter()
            .map(|object| object.name().to_owned())
            .collect::<Vec<_>>()
    };
    let emptied = [
        kinds::CONTROL_PLANE,
        kinds::COMPONENT,
        kinds::DEPLOYMENT,
        kinds::STATEFUL_SET,
        kinds::SERVICE,
    ];
    for kind in emptied.into_iter().chain([kinds::DISRUPTION_BUDGET]) {
        wait_until(&format!("every {} to go", kind.name), || {
            names(kind).is_empty()
        });
    }
    let mut kept = Vec::from_iter(
        control_plane
            .annotation("hostplane.dev/keys")
            .unwrap()
            .split(','),
    );
    kept.extend(["kas-secret-encryption-config", "pull-secret"]);
    kept.sort_unstable();
    wait_until("the Secrets to go", || names(kinds::SECRET) == kept);
    wait_until("the ConfigMaps to go", || {
        names(kinds::CONFIG_MAP)
            .iter()
            .all(|name| name.starts_with("poke"))
    });
    assert_eq!(names(kinds::CLAIM), ["data-etcd-0"]);

    hosted.create_control_plane(&json!({}));
    hosted.expect(kinds::STATEFUL_SET, "etcd");
    assert!(hosted.expect(kinds::SECRET, "root-ca") == key);
}

#[test]
fn a_second_control_plane_in_the_namespace_is_refused() {
    let (hosted, operator) = Hosted::available(&json!({}));
    let before = hosted.changes();
    hosted.create_control_plane(&json!({ "metadata": { "name": "another" } }));
    hosted.expect_warning(
        "metadata.namespace: HostedControlPlane example has this namespace already",
    );
    hosted.delete(kinds::CONTROL_PLANE, "another");
    hosted.pass(&operator);
    assert_eq!(hosted.changes(), before);
}

#[test]
fn another_release_than_the_operators_gets_only_the_finalizer() {
    let hosted = Hosted::on(&PLAIN);
    hosted.create_control_plane(&json!({}));
    let operator = Operator::start(
        hosted
            .operator_command()
            .env("OPERATE_ON_RELEASE_IMAGE", "other"),
    )
    .started();
    hosted.pass(&operator);
    let finalizer = format!(
        "patch {}?fieldManager=hostplane&fieldValidation=Strict",
        hosted.path(kinds::CONTROL_PLANE, "example")
    );
    assert_eq!(hosted.writes(), [finalizer]);
}

#[test]
fn the_api_server_starts_once_etcd_has_an_address() {
    let hosted = Hosted::on(&PLAIN);
    hosted.create_control_plane(&json!({}));
    let operator = hosted.start_operator();
    hosted.create_member("etcd-0", "first", ("Initialized", "True"));
    hosted.pass(&operator);
    assert_eq!(hosted.get(kinds::DEPLOYMENT, "kube-apiserver"), None);
    hosted.patch_status(kinds::POD, "etcd-0", &json!({ "podIP": "192.0.2.2" }));
    hosted.expect(kinds::DEPLOYMENT, "kube-apiserver");
    hosted.expect_condition("EtcdAvailable", "False/EtcdWaitingForQuorum", "");

    // A change to pods that run still waits until etcd is ready.
    let before = hosted.pod("kube-apiserver");
    let audit = json!({ "apiServer": { "audit": { "profile": "WriteRequestBodies" } } });
    hosted.change(&json!({ "spec": { "configuration": audit } }));
    hosted.pass(&operator);
    assert_eq!(hosted.pod("kube-apiserver"), before);
}
