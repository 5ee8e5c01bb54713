//! What the comparison with HyperShift's objects does not reach: changes, OAuth clients and recovery.

use hostplane_engine::object::data;

use super::*;

const API_SERVICE: &Kind = &kind("APIService", "apiregistration.k8s.io", "apiservices", false);
const OAUTH_CLIENT: &Kind = &kind("OAuthClient", "oauth.openshift.io", "oauthclients", false);

fn hash_of(secret: &Value) -> String {
    String::from_utf8(
        data(kinds::SECRET, secret)
            .remove("kubeadmin")
            .unwrap_or_default(),
    )
    .unwrap()
}

#[test]
fn the_administrators_hash_follows_the_password_and_outlasts_a_restart() {
    let cluster = OpenShift::furnished(json!({}));
    let hash_for = |password: &'static str| {
        cluster
            .0
            .hosted
            .put_secret("kubeadmin-password", &[("password", password.as_bytes())]);
        let fits = |secret: &Value| bcrypt::verify(password, &hash_of(secret)).unwrap_or(false);
        let hash = hash_of(&cluster.expect(kinds::SECRET, "kube-system/kubeadmin", fits));
        cluster.expect_at_home(kinds::SECRET, "kubeadmin-password", |secret| {
            secret.annotation("hypershift.openshift.io/kubeadmin-secret-hash") == Some(&hash)
        });
        hash
    };
    let operator = cluster.start("None", "resources");
    let (first, second) = (hash_for("first"), hash_for("second"));
    assert_ne!(first, second);

    drop(operator);
    let operator = cluster.start("None", "resources");
    cluster.0.pass(&operator, "resources");
    assert_eq!(hash_for("second"), second);

    cluster.0.hosted.delete(kinds::SECRET, "kubeadmin-password");
    cluster.expect_gone(kinds::SECRET, "kube-system/kubeadmin");
}

#[test]
fn drift_is_mended_and_a_settled_guest_gets_no_write() {
    let cluster = OpenShift::furnished(json!({}));
    let operator = cluster.start("None", "resources");
    let role = cluster.expect(kinds::CLUSTER_ROLE, "system:deployer", |_| true);
    cluster.patch(
        kinds::CLUSTER_ROLE,
        "system:deployer",
        json!({ "rules": [] }),
    );
    cluster.expect(kinds::CLUSTER_ROLE, "system:deployer", |mended| {
        mended["rules"] == role["rules"]
    });
    cluster.delete(kinds::CLUSTER_ROLE, "system:deployer");
    cluster.expect(kinds::CLUSTER_ROLE, "system:deployer", |again| {
        again.uid() != role.uid()
    });
    cluster.assert_settled(&operator, "resources", kinds::CLUSTER_ROLE);
}

#[test]
fn oauth_clients_follow_the_servers_address_and_keep_their_secret() {
    let cluster = OpenShift::furnished(json!({}));
    // Without the aggregated servers' Services, nothing takes the group from this definition.
    assert!(cluster.get(API_SERVICE, "v1.oauth.openshift.io").is_none());
    define(&cluster.0.guest, &[OAUTH_CLIENT]);
    let browser_client = |host: &str| {
        let flags = [
            "--controllers",
            "resources",
            "--oauth-address",
            host,
            "--oauth-port",
            "6443",
        ];
        let _operator = Operator::start(cluster.command("None").args(flags)).started();
        let redirects = json!([format!("https://{host}:6443/oauth/token/display")]);
        cluster.expect(OAUTH_CLIENT, "openshift-cli-client", |_| true);
        cluster.expect(OAUTH_CLIENT, "openshift-browser-client", |client| {
            client["redirectURIs"] == redirects
        })
    };
    let (before, after) = (browser_client("a.test"), browser_client("b.test"));
    assert!(before["secret"].text().len() >= 32 && before["secret"] == after["secret"]);
}

#[test]
fn after_a_restore_prometheus_starts_over_once() {
    const CONDITION: &str = "HostedClusterRestoredFromBackup";
    const PROMETHEUS: &str = "openshift-monitoring/prometheus-k8s";
    const POD: &str = "openshift-monitoring/prometheus-k8s-0";
    let annotations = json!({ "hypershift.openshift.io/restored-from-backup": "" });
    let cluster = OpenShift::furnished(json!({ "metadata": { "annotations": annotations } }));
    let labels = json!({ "app": "prometheus" });
    let template = pod(json!({ "metadata": { "labels": labels } }));
    let spec =
        json!({ "replicas": 1, "selector": { "matchLabels": labels }, "template": template });
    cluster.add(kinds::STATEFUL_SET, PROMETHEUS, json!({ "spec": spec }));
    cluster.add(kinds::POD, POD, pod(json!({})));
    let operator = cluster.start("None", "resources");
    cluster
        .0
        .hosted
        .expect_condition(CONDITION, "False", "prometheus-k8s");
    cluster.expect_gone(kinds::POD, POD);

    let available =
        |count: u8| json!({ "replicas": 1, "readyReplicas": count, "availableReplicas": count });
    cluster.add(kinds::POD, POD, pod(json!({})));
    cluster.patch_status(kinds::STATEFUL_SET, PROMETHEUS, available(1));
    cluster.0.hosted.expect_condition(CONDITION, "True", "");

    drop(operator);
    cluster.patch_status(kinds::STATEFUL_SET, PROMETHEUS, available(0));
    cluster
        .0
        .pass(&cluster.start("None", "resources"), "resources");
    assert!(cluster.get(kinds::POD, POD).is_some());
    cluster.delete(kinds::POD, POD);
}

#[test]
fn secrets_are_written_anew_once_no_former_api_server_can_use_a_dropped_key() {
    let cluster = OpenShift::furnished(json!({}));
    let hosted = &cluster.0.hosted;
    let metadata =
        json!({ "labels": { "app": "kube-apiserver" }, "finalizers": ["example.test/shutdown"] });
    cluster.add_at_home(kinds::POD, "former", pod(json!({ "metadata": metadata })));
    hosted.delete(kinds::POD, "former");
    cluster.0.put_config_map("rotated-keys", "retiring", "17");
    let operator = cluster.start("None", "resources");
    cluster.0.pass(&operator, "rotations");
    let is_answered = |asked: &Value| asked.annotation("hostplane.dev/rewritten") == Some("17");
    assert!(!is_answered(
        &hosted.expect(kinds::CONFIG_MAP, "rotated-keys")
    ));

    let former = path(kinds::POD, &format!("{}/former", hosted.namespace));
    hosted
        .api
        .patch(&former, &json!({ "metadata": { "finalizers": null } }));
    cluster.expect_at_home(kinds::CONFIG_MAP, "rotated-keys", is_answered);
}
