//! A newer operator restarts no pod, and an older sidecar never gets newer flags.

use hostplane_engine::kinds::{CONFIG_MAP, CONTROL_PLANE, DEPLOYMENT};
use hostplane_engine::object::Fields;

use super::upkeep::{annotated, command};
use super::*;
use crate::support::hosted::WORKLOADS;
use crate::support::operator::IMAGE;
use crate::support::process::Process;
use crate::support::{assert_contains, error_of};

fn start_newer_operator(fleet: &Fleet) -> (Operator, String) {
    let newer = format!("{IMAGE}.1");
    let words = fleet
        .operator_command()
        .get_args()
        .map(|word| word.to_str().unwrap().replace(IMAGE, &newer))
        .collect::<Vec<_>>();
    let mut command = crate::support::hostplane();
    command
        .args(words)
        .env("KUBECONFIG", &fleet.kubeconfig)
        .env("POD_NAME", "operator");
    (Operator::start(&mut command).started(), newer)
}

#[test]
fn a_newer_operator_moves_no_pod_until_repin_does_one_batch_after_the_other() {
    let (fleet, names) = (Fleet::new(), ["a", "b", "c"]);
    let operator = fleet.start_operator();
    names
        .iter()
        .for_each(|name| drop(fleet.create_cluster(name, &json!({}))));
    names.iter().for_each(|name| drop(fleet.roll_out(name)));
    drop(operator);
    let (operator, newer) = start_newer_operator(&fleet);
    let has_moved = |name: &str| fleet.inside(name).pod("etcd").to_string().contains(&newer);
    names
        .iter()
        .for_each(|name| expect_settled(&fleet, &operator, name));
    let flannel = annotated(json!({ "hostplane.dev/add-ons": "flannel" }));
    fleet.patch(HOSTED_CLUSTER, "c", &flannel);
    let expect_settings = |state, text| {
        fleet.expect_condition_of(HOSTED_CLUSTER, "c", "AllSettingsApplied", state, text)
    };
    expect_settings("False", "add-ons]: it needs a newer build");
    assert_eq!(names.map(has_moved), [false; 3]);

    // The first batch does not become ready, so the last cluster is left alone.
    assert_contains(
        error_of(&mut command(&fleet, "repin --all --batch=2 --timeout=5s")),
        "1 further clusters untouched",
    );
    wait_until("the first batch", || {
        names.map(has_moved) == [true, true, false]
    });
    let mut again = Process::start(&mut command(&fleet, "repin --all --batch=2"));
    wait_until("the command to end", || {
        names.iter().for_each(|name| drop(fleet.roll_out(name)));
        !again.is_running()
    });
    assert!(again.wait().success(), "{}", again.output());
    expect_settings("True", "");
    assert_eq!(
        fleet
            .inside("c")
            .expect(CONTROL_PLANE, "c")
            .annotation("hostplane.dev/image"),
        Some(&*newer)
    );
    assert_contains(
        fleet
            .inside("c")
            .expect(DEPLOYMENT, "ignition-server")
            .to_string(),
        &newer,
    );
}

#[test]
fn an_older_builds_templates_and_files_stay_until_pods_have_to_restart_anyway() {
    let (fleet, guest) = (Fleet::new(), "hosted-cluster-config-operator");
    let operator = fleet.start_operator();
    fleet.create_cluster("a", &json!({}));
    fleet.create_cluster("fixed", &annotated(json!({ "hostplane.dev/image": IMAGE })));
    ["a", "fixed"]
        .iter()
        .for_each(|name| drop(fleet.roll_out(name)));
    drop(operator);
    // As an older build would have planned them.
    let inside = fleet.inside("a");
    let mut containers = inside.pod(guest)["spec"]["containers"].take();
    containers[0]["args"] = json!(["--older"]);
    inside.patch(
        DEPLOYMENT,
        guest,
        &json!({ "spec": { "template": { "spec": { "containers": containers } } } }),
    );
    let policy = inside
        .list(CONFIG_MAP)
        .into_iter()
        .find(|file| file.name().contains("audit"))
        .unwrap();
    let entry = policy["data"].as_object().unwrap().keys().next().unwrap();
    inside.patch(
        CONFIG_MAP,
        policy.name(),
        &json!({ "data": { entry: "older" } }),
    );
    let state = || {
        (
            WORKLOADS.map(|(_, name)| inside.pod(name)),
            inside.expect(CONFIG_MAP, policy.name())["data"].take(),
        )
    };
    let older = state();

    let (operator, newer) = start_newer_operator(&fleet);
    for (name, way) in [
        ("a", "`hostplane repin`"),
        ("fixed", "removing hostplane.dev/image"),
    ] {
        let advice = format!("{newer} waits; {way}");
        fleet.expect_condition_of(
            HOSTED_CLUSTER,
            name,
            "UpToDate",
            "False/UpdateWaits",
            &advice,
        );
    }
    fleet.roll_out("a");
    expect_settled(&fleet, &operator, "a");
    assert!(state() == older);
    fleet.patch(
        HOSTED_CLUSTER,
        "a",
        &annotated(json!({ "hostplane.dev/hibernate": "true" })),
    );
    wait_until("the pods to stop", || {
        [guest, "kube-apiserver"]
            .iter()
            .all(|name| inside.expect(DEPLOYMENT, name)["spec"]["replicas"] == 0)
    });
    fleet.patch(
        HOSTED_CLUSTER,
        "a",
        &annotated(json!({ "hostplane.dev/hibernate": null })),
    );
    wait_until("the pods to start", || {
        inside.expect(DEPLOYMENT, "kube-apiserver")["spec"]["replicas"] == 1
    });
    fleet.roll_out("a");
    assert!(state() == older);

    let renewal = annotated(json!({ "hostplane.dev/rotate-certificates": "1" }));
    fleet.patch(HOSTED_CLUSTER, "a", &renewal);
    fleet.expect_condition_of(HOSTED_CLUSTER, "a", "UpToDate", "True", "");
    wait_until("the newer templates", || {
        fleet.roll_out("a");
        let pod = inside.pod(guest).to_string();
        assert_eq!(pod.contains("--older"), !pod.contains(&newer));
        pod.contains(&newer)
    });
    assert_eq!(state().1, policy["data"]);

    fleet.patch(
        HOSTED_CLUSTER,
        "fixed",
        &annotated(json!({ "hostplane.dev/kube-scheduler-flags": "--v=2" })),
    );
    fleet.expect_condition_of(
        HOSTED_CLUSTER,
        "fixed",
        "ValidHostedControlPlaneConfiguration",
        "False",
        "or remove it",
    );
    fleet.patch(
        HOSTED_CLUSTER,
        "fixed",
        &annotated(json!({ "hostplane.dev/image": null })),
    );
    wait_until("the freed cluster to move", || {
        fleet
            .inside("fixed")
            .pod("etcd")
            .to_string()
            .contains(&newer)
    });
}
