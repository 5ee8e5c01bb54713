use hostplane_engine::kinds::{self, CONTROL_PLANE, DEPLOYMENT, HOSTED_CLUSTER, SECRET};
use hostplane_engine::object::Fields;
use serde_json::json;

use super::{expect_gone, expect_settled, passes};
use crate::support::fleet::Fleet;
use crate::support::registry::{OWN_ARCHITECTURE, REGISTRY};
use crate::support::{assert_contains, stdout_of, wait_until};

const OPERATOR: &str = "control-plane-operator";

#[test]
fn an_openshift_control_plane_gets_an_operator_that_outlives_it() {
    let fleet = Fleet::new();
    let operator = fleet.start_operator();
    let release = REGISTRY.release("4.21.3", &[], &json!({}));
    let missing = format!("{}/absent:1", REGISTRY.host);
    let platform = super::cluster_api::platform("AWS");
    fleet.create_cluster(
        "a",
        &json!({ "spec": { "release": { "image": missing }, "platform": platform } }),
    );
    fleet.expect_condition_of(
        HOSTED_CLUSTER,
        "a",
        "ValidReleaseImage",
        "False/InvalidImage",
        "absent",
    );
    fleet.patch(
        HOSTED_CLUSTER,
        "a",
        &json!({ "spec": { "release": { "image": release.image } } }),
    );

    let inside = fleet.inside("a");
    let deployment = inside.expect(DEPLOYMENT, OPERATOR);
    let container = &deployment["spec"]["template"]["spec"]["containers"][0];
    assert_eq!(container["image"], release.components["hypershift"]);
    assert!(
        container["env"]
            .items()
            .contains(&json!({ "name": "OPERATE_ON_RELEASE_IMAGE", "value": release.image }))
    );
    assert_contains(
        inside.secret_text("control-plane-operator-creds", "credentials"),
        "role_arn = arn:aws:iam::1:role/operator\n",
    );
    // The namespace warns of a template that its pods could not be made from.
    let mut probe = fleet.server.kubectl();
    stdout_of(probe.args([
        "-n",
        &inside.namespace,
        "--warnings-as-errors",
        "set",
        "env",
        "--dry-run=server",
        "deployment",
        OPERATOR,
        "A=b",
    ]));
    let user = format!("--as=system:serviceaccount:{}:{OPERATOR}", inside.namespace);
    for (namespace, verdict) in [(&inside.namespace, true), (&fleet.namespace, false)] {
        let asked = fleet
            .server
            .kubectl()
            .args(["auth", "can-i", "get", "secrets", "-n", namespace, &user])
            .output();
        assert_eq!(asked.unwrap().status.success(), verdict, "{namespace}");
    }

    // What follows is the part of that operator.
    inside.expect(CONTROL_PLANE, "a");
    inside.patch(
        CONTROL_PLANE,
        "a",
        &json!({ "metadata": { "finalizers": ["hypershift.openshift.io/finalizer"] } }),
    );
    inside.put_secret("kubeadmin-password", &[("password", b"secret")]);
    let update = json!({
        "state": "Completed", "version": "4.21.3", "image": release.image, "verified": false,
        "startedTime": "2030-01-01T00:00:00Z", "completionTime": "2030-01-01T00:10:00Z",
    });
    let desired = json!({ "version": "4.21.3", "image": release.image });
    let versions = json!({ "desired": desired, "history": [update], "observedGeneration": 1, "availableUpdates": [] });
    let status = json!({ "ready": false, "initialized": true, "versionStatus": versions, "kubeadminPassword": { "name": "kubeadmin-password" } });
    inside.patch_status(CONTROL_PLANE, "a", &status);
    wait_until("the version", || {
        fleet.expect(HOSTED_CLUSTER, "a")["status"]["version"] == versions
    });
    assert_eq!(
        fleet.secret_text("a-kubeadmin-password", "password"),
        "secret"
    );
    assert_eq!(
        fleet.expect(HOSTED_CLUSTER, "a")["status"]["payloadArch"],
        OWN_ARCHITECTURE.to_uppercase()
    );
    expect_settled(&fleet, &operator, "a");
    assert_eq!(
        inside.get(SECRET, "root-ca"),
        None,
        "the control plane is not this process's"
    );

    fleet.put_secret("root-ca", &[("webhook-kubeconfig", b"{}")]);
    fleet.patch(
        HOSTED_CLUSTER,
        "a",
        &json!({ "spec": { "auditWebhook": { "name": "root-ca" } } }),
    );
    super::expect_refusal(&fleet, "a", "has a Secret root-ca of its own");

    fleet.delete_cluster("a");
    fleet.expect_condition_of(
        HOSTED_CLUSTER,
        "a",
        "Available",
        "False/Deleting",
        "HostedControlPlane a",
    );
    passes(&fleet, &operator, "a");
    assert!(
        inside.get(DEPLOYMENT, OPERATOR).is_some()
            && inside.get(kinds::ROLE_BINDING, OPERATOR).is_some()
    );
    inside.patch(
        CONTROL_PLANE,
        "a",
        &json!({ "metadata": { "finalizers": null } }),
    );
    expect_gone(&fleet, HOSTED_CLUSTER, "a");
}
