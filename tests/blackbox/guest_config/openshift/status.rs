use hostplane_engine::kinds::{CONFIG_MAP, CONTROL_PLANE, NODE};
use hostplane_engine::object::Fields;
use serde_json::{Value, json};

use super::{AUTHENTICATION, CLUSTER_VERSION, FEATURE_GATE, INFRASTRUCTURE, OpenShift, PROXY};
use crate::support::operator::Operator;
use crate::support::{assert_contains, error_of, wait_until};

#[test]
fn a_control_plane_that_comes_later_gets_the_guests_status_authorities_and_gauges() {
    let cluster = OpenShift::without_control_plane();
    let hosted = &cluster.0.hosted;
    let operator = cluster.start("None", "hcpstatus,controller-manager-ca");
    cluster.create_control_plane(json!({}));
    hosted.expect_condition(
        "ClusterVersionAvailable",
        "Unknown/StatusUnknown",
        "no ClusterVersion",
    );

    let conditions = json!([
        { "type": "Available", "status": "True", "message": "done" },
        { "type": "Failing", "status": "False", "reason": "not a word" },
        { "type": "Progressing", "status": "True", "reason": "Working" },
    ]);
    let desired =
        json!({ "version": "4.21.0", "image": "a.test/release", "url": "https://a.test" });
    let status = json!({ "desired": desired, "observedGeneration": 1, "conditions": conditions });
    cluster.add(CLUSTER_VERSION, "version", json!({ "status": status }));
    let authentication = json!({ "integratedOAuthMetadata": { "name": "oauth" } });
    cluster.add(
        AUTHENTICATION,
        "cluster",
        json!({ "status": authentication }),
    );
    hosted.expect_condition("ClusterVersionAvailable", "True/FromClusterVersion", "done");
    hosted.expect_condition("ClusterVersionFailing", "False/FromClusterVersion", "");
    hosted.expect_condition("ClusterVersionProgressing", "True/Working", "");
    hosted.expect_condition("ClusterVersionUpgradeable", "True/FromClusterVersion", "");
    hosted.expect_condition("ClusterVersionReleaseAccepted", "Unknown/StatusUnknown", "");
    let status_has = |holds: &dyn Fn(&Value) -> bool| {
        cluster.expect_at_home(CONTROL_PLANE, "example", |object| holds(&object["status"]))["status"].take()
    };
    let status = status_has(&|status| status["configuration"]["authentication"] == authentication);
    assert_eq!(
        (
            &status["versionStatus"]["desired"],
            status["version"].text()
        ),
        (&desired, "4.21.0")
    );
    assert_eq!(
        status["versionStatus"].get("availableUpdates"),
        Some(&Value::Null)
    );
    cluster.patch_status(
        CLUSTER_VERSION,
        "version",
        json!({ "desired": { "version": "4.21.1", "url": null } }),
    );
    let status = status_has(&|status| status["version"] == "4.21.1");
    assert_eq!(
        status["versionStatus"]["desired"],
        json!({ "version": "4.21.1", "image": "a.test/release" })
    );

    for (source, copy, entry) in [
        ("service-ca", "service-serving-ca", "service-ca.crt"),
        (
            "default-ingress-cert",
            "observed-default-ingress-cert",
            "ca.crt",
        ),
    ] {
        let source = format!("openshift-config-managed/{source}");
        cluster.add(
            CONFIG_MAP,
            &source,
            json!({ "data": { "ca-bundle.crt": "one" } }),
        );
        let made = cluster.expect_at_home(CONFIG_MAP, copy, |copy| copy["data"][entry] == "one");
        assert_eq!(
            made["metadata"]["ownerReferences"][0]["kind"],
            CONTROL_PLANE.name
        );
        cluster.patch(
            CONFIG_MAP,
            &source,
            json!({ "data": { "ca-bundle.crt": "two" } }),
        );
        cluster.expect_at_home(CONFIG_MAP, copy, |copy| copy["data"][entry] == "two");
        cluster.delete(CONFIG_MAP, &source);
        wait_until("the copy to go", || hosted.get(CONFIG_MAP, copy).is_none());
    }

    let platform = json!({ "type": "AWS", "aws": { "region": "r" } });
    if cluster.get(INFRASTRUCTURE, "cluster").is_none() {
        cluster.add(INFRASTRUCTURE, "cluster", json!({}));
    }
    cluster.patch_status(
        INFRASTRUCTURE,
        "cluster",
        json!({ "platformStatus": platform }),
    );
    cluster.add(FEATURE_GATE, "cluster", json!({ "spec": {} }));
    cluster.add(
        PROXY,
        "cluster",
        json!({ "spec": { "httpProxy": "http://a.test" } }),
    );
    let gauges = [
        r#"cluster_infrastructure_provider{region="r",type="AWS"}"#,
        "cluster_feature_set",
        "cluster_proxy_enabled",
    ];
    wait_until("the gauges", || {
        gauges.map(|name| operator.metric(name)) == [1; 3]
    });
    cluster.patch(
        FEATURE_GATE,
        "cluster",
        json!({ "spec": { "featureSet": "TechPreviewNoUpgrade" } }),
    );
    wait_until("the default feature set to go", || {
        operator.metric("cluster_feature_set") == 0
    });
}

#[test]
fn a_node_that_is_not_ready_is_counted_and_is_no_worker_yet() {
    let cluster = OpenShift::furnished(json!({}));
    let hosted = &cluster.0.hosted;
    let _operator =
        Operator::start(cluster.command("None").env("ENABLE_SIZE_TAGGING", "1")).started();
    cluster.add(NODE, "worker", json!({}));
    cluster.expect_at_home(CONTROL_PLANE, "example", |object| {
        object["status"]["nodeCount"] == 1
    });
    hosted.expect_condition(
        "DataPlaneConnectionAvailable",
        "Unknown/NoWorkerNodesAvailable",
        "",
    );
    cluster.patch_status(
        NODE,
        "worker",
        json!({ "conditions": [{ "type": "Ready", "status": "True" }] }),
    );
    hosted.expect_condition(
        "DataPlaneConnectionAvailable",
        "False/KonnectivityAgentPodsNotFound",
        "",
    );
    cluster.delete(NODE, "worker");
}

#[test]
fn a_flag_that_openshift_cannot_use_is_named() {
    let cluster = OpenShift::new(json!({}));
    let refusal = |platform, flag| {
        error_of(cluster.command(platform).args([
            flag,
            "--metrics-addr=0",
            "--health-probe-addr=0",
        ]))
    };
    assert_contains(
        refusal("None", "--initial-ca-file=/none"),
        "--initial-ca-file: cannot read /none",
    );
    assert_contains(refusal("None", "--oauth-port=70000"), "--oauth-port");
    assert_contains(refusal("Cloud", "--oauth-port=1"), "--platform-type");
}
