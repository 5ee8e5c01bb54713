//! What is wrong with a cluster that serves shows where people and alerts look.

use hostplane_engine::kinds::{DEPLOYMENT, HOSTED_CLUSTER};
use serde_json::json;

use crate::support::fleet::Fleet;
use crate::support::wait_until;

#[test]
fn an_invalid_spec_and_a_crashing_api_server_show_in_the_message_and_the_metrics() {
    let fleet = Fleet::new();
    let operator = fleet.start_operator();
    fleet.create_cluster("a", &json!({}));
    fleet.roll_out("a");
    let invalid = || operator.metric("hostplane_hosted_cluster_invalid{");
    let shows = |text| fleet.expect_condition_of(HOSTED_CLUSTER, "a", "Available", "True", text);

    fleet.patch(
        HOSTED_CLUSTER,
        "a",
        &json!({ "spec": { "sshKey": { "name": "absent" } } }),
    );
    shows("Secret absent does not exist");
    assert_eq!(invalid(), 1);
    fleet.patch(HOSTED_CLUSTER, "a", &json!({ "spec": { "sshKey": null } }));
    wait_until("the metric to go", || invalid() == 0);

    // Only the control plane knows what runs, and it has another name for the field.
    let release = |release| {
        fleet.patch(
            HOSTED_CLUSTER,
            "a",
            &json!({ "spec": { "release": release } }),
        )
    };
    let before = fleet.expect(HOSTED_CLUSTER, "a")["spec"]["release"].take();
    release(json!({ "image": "registry.k8s.io/kube-apiserver:v1.37.0" }));
    let expect_release = |state, text| {
        fleet.expect_condition_of(HOSTED_CLUSTER, "a", "ValidReleaseInfo", state, text)
    };
    expect_release("False", "spec.release.image: ");
    fleet.expect_warning("spec.release.image: ");
    release(before);
    expect_release("True", "");

    fleet.inside("a").patch_status(
        DEPLOYMENT,
        "kube-apiserver",
        &json!({ "replicas": 2, "unavailableReplicas": 1 }),
    );
    shows("Deployment kube-apiserver has ");
}
