use hostplane_engine::kinds;
use serde_json::json;

use super::highly_available;
use crate::support::hosted::{Hosted, published_by};
use crate::support::server::PLAIN;

const CONFIGURATION: &str = "ValidHostedControlPlaneConfiguration";

#[test]
fn a_spec_that_cannot_work_is_named_and_touches_nothing_that_runs() {
    let (hosted, mut operator) = Hosted::available(&json!({}));
    let good = hosted.control_plane();
    let before = hosted.changes();
    let annotated =
        |key: &str, value: &str| json!({ "metadata": { "annotations": { key: value } } });
    let mut no_api_server = good["spec"]["services"].clone();
    no_api_server[0]["service"] = "OIDC".into();
    let route =
        published_by(&json!({ "type": "Route", "route": { "hostname": "api.example.com" } }));
    let release = |image: &str| json!({ "spec": { "releaseImage": image } });
    let cases = [
        (
            release("a.example/kube-apiserver:v1.33.0"),
            "ValidReleaseInfo",
            "InvalidImage",
            "spec.releaseImage: a cluster on 1.34",
        ),
        (
            json!({ "spec": { "services": no_api_server } }),
            CONFIGURATION,
            "InvalidConfiguration",
            "spec.services: expected",
        ),
        (
            route,
            CONFIGURATION,
            "InsufficientClusterCapabilities",
            "spec.services: APIServer asks for a Route",
        ),
        (
            release("a.example/ocp-release:4.21.0"),
            "ValidReleaseInfo",
            "InvalidImage",
            "spec.releaseImage: \"a.example",
        ),
        (
            json!({ "spec": { "pullSecret": { "name": "absent" } } }),
            CONFIGURATION,
            "InvalidConfiguration",
            "spec.pullSecret.name: Secret absent does not exist",
        ),
        (
            json!({ "spec": { "auditWebhook": { "name": "pull-secret" } } }),
            CONFIGURATION,
            "InvalidConfiguration",
            "spec.auditWebhook.name: Secret pull-secret has no entry webhook-kubeconfig",
        ),
        (
            json!({ "spec": { "kubeconfig": { "name": "root-ca", "key": "ca.key" } } }),
            CONFIGURATION,
            "InvalidConfiguration",
            "spec.kubeconfig.name: it would put a kubeconfig into Secret root-ca",
        ),
        (
            annotated(
                "resource-request-override.hypershift.openshift.io/etcd.etcd",
                "memory",
            ),
            CONFIGURATION,
            "InvalidConfiguration",
            "metadata.annotations[resource-request-override.hypershift.openshift.io/etcd.etcd]",
        ),
        (
            annotated("hostplane.dev/etcd-flags", "--force-new-cluster"),
            CONFIGURATION,
            "InvalidConfiguration",
            "metadata.annotations[hostplane.dev/etcd-flags]: --force-new-cluster is managed",
        ),
    ];
    for (patch, condition, reason, text) in cases {
        hosted.change(&patch);
        hosted.expect_condition(condition, &format!("False/{reason}"), text);
        hosted.expect_warning(text);
        assert_eq!(hosted.control_plane()["status"]["ready"], true);

        hosted.restore(&good);
        hosted.expect_condition(condition, "True", "");
    }
    assert_eq!(hosted.changes(), before);
    assert!(operator.process.is_running());
}

#[test]
fn overlapping_networks_create_nothing_and_available_says_why() {
    let hosted = Hosted::on(&PLAIN);
    let networking = json!({ "clusterNetwork": [{ "cidr": "10.0.0.0/14" }], "serviceNetwork": [{ "cidr": "10.1.0.0/16" }] });
    hosted.create_control_plane(&json!({ "spec": { "networking": networking } }));
    let _operator = hosted.start_operator();
    let text = "spec.networking.serviceNetwork[0].cidr: 10.1.0.0/16 overlaps 10.0.0.0/14";
    hosted.expect_condition(CONFIGURATION, "False/InvalidConfiguration", text);
    hosted.expect_condition("Available", "False", text);
    hosted.expect_warning(text);
    assert_eq!(
        (
            hosted.list(kinds::SERVICE).len(),
            hosted.list(kinds::SECRET).len()
        ),
        (0, 1)
    );
}

#[test]
fn creation_goes_on_as_soon_as_a_missing_secret_appears() {
    let hosted = Hosted::on(&PLAIN);
    hosted.create_control_plane(&json!({ "spec": { "pullSecret": { "name": "late" } } }));
    let operator = hosted.start_operator();
    hosted.expect_condition(CONFIGURATION, "False", "Secret late does not exist");
    hosted.put_secret("late", &[]);
    hosted.roll_out(&operator);
    assert_eq!(
        hosted.pod("etcd")["spec"]["imagePullSecrets"],
        json!([{ "name": "late" }])
    );
}

#[test]
fn three_empty_members_are_not_started_around_one_retained_volume() {
    let hosted = Hosted::on(&PLAIN);
    hosted.create_claim("data-etcd-0");
    hosted.create_control_plane(&highly_available());
    let _operator = hosted.start_operator();
    hosted.expect_condition(
        CONFIGURATION,
        "False",
        "spec.controllerAvailabilityPolicy: it asks for 3 etcd members",
    );
    assert_eq!(hosted.get(kinds::STATEFUL_SET, "etcd"), None);
}
