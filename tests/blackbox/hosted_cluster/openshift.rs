use base64::prelude::{BASE64_STANDARD, Engine};
use hostplane_api::upkeep::{ENCRYPTION_CONFIG, HIBERNATE, HIBERNATED};
use hostplane_api::workers::OPERATOR_IMAGE;
use hostplane_api::{hypershift, restore};
use hostplane_engine::kinds::{self, CONTROL_PLANE, DEPLOYMENT, HOSTED_CLUSTER, RESTORE, SECRET};
use hostplane_engine::object::Fields;
use hostplane_objects::rbac;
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

#[test]
fn the_pki_operator_runs_only_with_the_rights_that_hypershift_gives_it() {
    let fleet = Fleet::new();
    let _operator = fleet.start_operator();
    let release = REGISTRY.release("4.21.3", &[], &json!({}));
    let key = hypershift!("debug-deployments");
    fleet.create_cluster(
        "a",
        &json!({ "spec": { "release": { "image": release.image } } }),
    );
    let inside = fleet.inside("a");
    let stops = |own: &str, expected: &str| {
        let patch = json!({ "metadata": { "annotations": { key: own } } });
        fleet.patch(HOSTED_CLUSTER, "a", &patch);
        wait_until(expected, || {
            inside.expect(CONTROL_PLANE, "a").annotation(key) == Some(expected)
        });
    };
    stops("", "control-plane-pki-operator");
    stops("dns-operator", "dns-operator,control-plane-pki-operator");

    let name = format!(
        "{}-csr-signer",
        inside.expect(CONTROL_PLANE, "a").namespace()
    );
    let binding = rbac::cluster_role_binding(&name, &name, rbac::user("nobody"));
    fleet.api.create(
        "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings",
        &binding.body,
    );
    stops("router", "router");
}

#[test]
fn upkeep_needs_our_image_and_the_backups_key_and_deletion_wakes_the_cluster_to_clean_up() {
    let fleet = Fleet::new();
    let operator = fleet.start_operator();
    let release = REGISTRY.release("4.21.3", &[], &json!({}));
    let annotations = json!({ HIBERNATE: "true", hypershift!("cleanup-cloud-resources"): "true" });
    fleet.create_cluster(
        "a",
        &json!({ "metadata": { "annotations": annotations }, "spec": { "release": { "image": release.image } } }),
    );
    let annotate = |annotations| {
        fleet.patch(
            HOSTED_CLUSTER,
            "a",
            &json!({ "metadata": { "annotations": annotations } }),
        );
    };
    super::expect_refusal(&fleet, "a", "this needs Hostplane's image");
    annotate(json!({ OPERATOR_IMAGE: release.components["hypershift"], HIBERNATE: null }));
    let inside = fleet.inside("a");
    inside.expect(CONTROL_PLANE, "a");

    let provider = json!({ "aescbc": { "keys": [{ "name": "key-1", "secret": "a2V5" }] } });
    let file = json!({ "resources": [{ "providers": [provider] }] }).to_string();
    let data = json!({ "config.yaml": BASE64_STANDARD.encode(file) });
    let saved = json!({ "apiVersion": "v1", "kind": "Secret", "metadata": { "name": ENCRYPTION_CONFIG }, "data": data });
    let identity = json!({ "established": [], "objects": [saved], "services": [] }).to_string();
    let name = restore::name(1);
    inside.put_secret(&name, &[("identity.json", identity.as_bytes())]);
    let spec =
        json!({ "number": 1, "backup": { "takenAt": "2026-01-01T00:00:00Z", "snapshotBytes": 1 } });
    inside.create(
        RESTORE,
        &json!({ "apiVersion": RESTORE.api_version(), "kind": RESTORE.name, "metadata": { "name": name }, "spec": spec }),
    );
    let status = || inside.expect(RESTORE, &name)["status"].take();
    wait_until("the refusal", || status()["phase"] == "Failed");
    assert_contains(status()["failure"].text(), "make that its backupKey");

    annotate(json!({ HIBERNATE: "true" }));
    let is_told_to_sleep = || {
        inside
            .expect(CONTROL_PLANE, "a")
            .annotation(HIBERNATE)
            .is_some()
    };
    wait_until("the annotation", is_told_to_sleep);
    let report = |status: &str, reason: &str| {
        let condition = json!({ "type": HIBERNATED, "status": status, "reason": reason, "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z" });
        inside.patch_status(
            CONTROL_PLANE,
            "a",
            &json!({ "ready": false, "initialized": true, "conditions": [condition] }),
        );
    };
    report("True", "Hibernated");
    fleet.expect_condition_of(HOSTED_CLUSTER, "a", HIBERNATED, "True/Hibernated", "");
    fleet.delete_cluster("a");
    wait_until("the call to wake", || !is_told_to_sleep());
    passes(&fleet, &operator, "a");
    assert!(!inside.expect(CONTROL_PLANE, "a").is_being_deleted());
    report("False", "AsExpected");
    expect_gone(&fleet, HOSTED_CLUSTER, "a");
}
