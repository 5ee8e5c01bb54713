use hostplane_api::workers::{AddOn, ClusterSettings, SETTINGS_ENTRY};
use hostplane_engine::kinds::{self, CONTROL_PLANE, HOSTED_CLUSTER, NODE_POOL, SECRET};
use hostplane_engine::object::Fields;
use serde_json::{Value, json};

use super::{expect_gone, expect_refusal, expect_settled, namespace_path, passes};
use crate::support::fleet::{Fleet, example_of};
use crate::support::operator::IMAGE;
use crate::support::wait_until;

fn expect_the_guests_extras_to_come_and_go(fleet: &Fleet) {
    let inside = fleet.inside("a");
    let ask_for = |add_ons: Option<&str>, manifests: Option<&str>| {
        let annotations =
            json!({ "hostplane.dev/add-ons": add_ons, "hostplane.dev/manifests": manifests });
        fleet.patch(
            HOSTED_CLUSTER,
            "a",
            &json!({ "metadata": { "annotations": annotations } }),
        );
    };
    // The control plane has a ConfigMap of this name, which is not the owner's to name.
    ask_for(Some("flannel,metrics-server"), Some("root-ca"));
    let missing = "ConfigMap root-ca does not exist";
    fleet.expect_condition_of(HOSTED_CLUSTER, "a", "ValidConfiguration", "False", missing);
    let own = json!({ "metadata": { "name": "root-ca" }, "data": { "a.yaml": "mine" } });
    fleet.create(kinds::CONFIG_MAP, &own);
    assert_eq!(
        inside.expect(kinds::CONFIG_MAP, "manifests-root-ca")["data"],
        own["data"]
    );
    let certificate = "metrics-server-serving-cert";
    inside.expect(kinds::SECRET, certificate);
    assert_eq!(
        inside.secret_text(certificate, "ca.crt"),
        inside.secret_text("metrics-server-signer", "ca.crt")
    );
    let settings = inside.expect(kinds::CONFIG_MAP, ClusterSettings::CONFIG_MAP);
    let settings: ClusterSettings =
        serde_json::from_str(settings["data"][SETTINGS_ENTRY].text()).unwrap();
    assert_eq!(settings.flannel.unwrap().cni, IMAGE);
    assert_eq!(settings.manifests, ["root-ca"]);

    ask_for(None, None);
    wait_until("the copy and the certificate to go", || {
        let left = inside.get(kinds::CONFIG_MAP, "manifests-root-ca");
        left.or(inside.get(kinds::SECRET, certificate)).is_none()
    });
}

#[test]
fn a_cluster_gets_its_control_plane_and_leaves_nothing_behind() {
    let fleet = Fleet::new();
    let operator = fleet.start_operator();
    fleet.put_secret("keys", &[("id_rsa.pub", b"ssh-ed25519 AAAA")]);
    let annotations = json!({ "hostplane.dev/disabled-add-ons": "kube-proxy", "unrelated": "x" });
    fleet.create_cluster(
        "a",
        &json!({ "metadata": { "annotations": annotations }, "spec": { "sshKey": { "name": "keys" } } }),
    );
    let (cluster, inside) = (fleet.roll_out("a"), fleet.inside("a"));
    assert!(cluster["spec"]["infraID"].text().starts_with("a-"));
    let control_plane = inside.expect(CONTROL_PLANE, "a");
    assert_eq!(
        control_plane["spec"]["clusterID"],
        cluster["spec"]["clusterID"]
    );
    assert_eq!(control_plane.annotation("unrelated"), None);
    assert_eq!(
        inside.get(kinds::DEPLOYMENT, "control-plane-operator"),
        None
    );
    assert_eq!(
        inside.secret_text("ssh-key", "id_rsa.pub"),
        "ssh-ed25519 AAAA"
    );
    let namespace = fleet.api.get(&namespace_path(&inside.namespace)).unwrap();
    assert_eq!(
        namespace.label("pod-security.kubernetes.io/enforce"),
        Some("restricted")
    );

    let status = &cluster["status"];
    assert_eq!(
        fleet.secret_text(status["kubeconfig"]["name"].text(), "kubeconfig"),
        inside.secret_text("admin-kubeconfig", "kubeconfig")
    );
    let port = &inside.expect(kinds::SERVICE, "ignition-server")["spec"]["ports"][0]["nodePort"];
    assert_eq!(status["ignitionEndpoint"], format!("127.0.0.1:{port}"));
    assert_eq!(status["version"]["history"][0]["version"], "1.34.3");
    let settings = inside.expect(kinds::CONFIG_MAP, ClusterSettings::CONFIG_MAP);
    let settings: ClusterSettings =
        serde_json::from_str(settings["data"][SETTINGS_ENTRY].text()).unwrap();
    let add_ons = [
        (
            AddOn::CoreDns,
            "registry.k8s.io/coredns/coredns:v1.12.1".into(),
        ),
        (AddOn::TunnelAgent, IMAGE.into()),
    ];
    assert_eq!(
        (settings.add_ons, settings.dns_addresses),
        (add_ons.into(), vec![[172, 31, 0, 10].into()])
    );
    expect_settled(&fleet, &operator, "a");

    fleet.put_secret("keys", &[("id_rsa.pub", b"ssh-ed25519 BBBB")]);
    wait_until("the copy to follow", || {
        inside
            .secret_text("ssh-key", "id_rsa.pub")
            .ends_with("BBBB")
    });

    expect_the_guests_extras_to_come_and_go(&fleet);

    let mut pool = example_of(NODE_POOL);
    pool["metadata"] = json!({ "name": "pool", "finalizers": ["test.example/hold"] });
    pool["spec"]["clusterName"] = "a".into();
    fleet.create(NODE_POOL, &pool);
    passes(&fleet, &operator, "a");
    fleet.delete_cluster("a");
    fleet.expect_condition_of(
        HOSTED_CLUSTER,
        "a",
        "Available",
        "False/Deleting",
        "NodePool pool (held by test.example/hold",
    );
    assert!(
        !inside.expect(CONTROL_PLANE, "a").is_being_deleted(),
        "the machines still need the API server"
    );
    fleet.patch(
        NODE_POOL,
        "pool",
        &json!({ "metadata": { "finalizers": null } }),
    );
    expect_gone(&fleet, HOSTED_CLUSTER, "a");
    assert_eq!(fleet.api.get(&namespace_path(&inside.namespace)), None);
    expect_gone(&fleet, SECRET, "a-admin-kubeconfig");
}

#[test]
fn a_mistake_or_a_pause_changes_nothing_that_runs() {
    let fleet = Fleet::new();
    let operator = fleet.start_operator();
    fleet.create_cluster(
        "a",
        &json!({ "spec": { "auditWebhook": { "name": "absent" } } }),
    );
    expect_refusal(
        &fleet,
        "a",
        "spec.auditWebhook.name: Secret absent does not exist",
    );
    fleet.expect_condition_of(HOSTED_CLUSTER, "a", "Available", "False", "Secret absent");
    fleet.expect_warning("Secret absent");
    let inside = fleet.inside("a");
    assert_eq!(fleet.api.get(&namespace_path(&inside.namespace)), None);
    fleet.put_secret("absent", &[("webhook-kubeconfig", b"{}")]);
    fleet.roll_out("a");

    let change = |spec: Value| fleet.patch(HOSTED_CLUSTER, "a", &json!({ "spec": spec }));
    let before = inside.expect(CONTROL_PLANE, "a")["spec"].take();
    change(json!({ "release": { "image": "127.0.0.1:1/kube-apisrever:v1.34.3" } }));
    fleet.expect_condition_of(
        HOSTED_CLUSTER,
        "a",
        "ValidReleaseImage",
        "False/InvalidImage",
        "the cluster runs Kubernetes",
    );
    fleet.expect_condition_of(HOSTED_CLUSTER, "a", "Available", "True", "");
    change(
        json!({ "release": example_of(HOSTED_CLUSTER)["spec"]["release"], "pausedUntil": "true", "labels": { "a": "b" } }),
    );
    inside.expect_condition_of(CONTROL_PLANE, "a", "ReconciliationActive", "False", "");
    let mut paused = before.clone();
    paused["pausedUntil"] = "true".into();
    assert_eq!(inside.expect(CONTROL_PLANE, "a")["spec"], paused);
    expect_settled(&fleet, &operator, "a");
    change(json!({ "pausedUntil": null }));
    wait_until("the change to reach the pods", || {
        inside.pod("etcd")["metadata"]["labels"]["a"] == "b"
    });
}

#[test]
fn the_bootstrap_credential_is_renewed_and_restarts_nothing() {
    let fleet = Fleet::new();
    let _operator = fleet.start_operator();
    fleet.create_cluster(
        "a",
        &json!({ "metadata": { "annotations": { "hostplane.dev/bootstrap-lifetime": "10s" } } }),
    );
    fleet.roll_out("a");
    let inside = fleet.inside("a");
    let (first, pod) = (
        inside.secret_text("bootstrap-kubeconfig", "kubeconfig"),
        inside.pod("ignition-server"),
    );
    wait_until("a new credential", || {
        inside.secret_text("bootstrap-kubeconfig", "kubeconfig") != first
    });
    assert_eq!(inside.pod("ignition-server"), pod);

    let off = json!({ "metadata": { "annotations": { "hypershift.openshift.io/disable-ignition-server": "" } } });
    fleet.patch(HOSTED_CLUSTER, "a", &off);
    for kind in [
        kinds::DEPLOYMENT,
        kinds::SERVICE,
        kinds::ROLE,
        kinds::COMPONENT,
    ] {
        expect_gone(&inside, kind, "ignition-server");
    }
    expect_gone(&inside, SECRET, "bootstrap-kubeconfig");
    assert!(inside.get(SECRET, "ignition-server-ca-cert").is_some());
}

#[test]
fn what_was_lost_while_no_operator_ran_comes_back_at_the_next_start() {
    let fleet = Fleet::new();
    let mut operator = fleet.start_operator();
    fleet.create_cluster("a", &json!({}));
    let (cluster, inside) = (fleet.roll_out("a"), fleet.inside("a"));
    operator.process.end(rustix::process::Signal::TERM);
    let kubeconfig = cluster["status"]["kubeconfig"]["name"].text();
    fleet.delete(SECRET, kubeconfig);
    inside.delete(kinds::DEPLOYMENT, "kube-scheduler");

    let _operator = fleet.start_operator();
    fleet.expect(SECRET, kubeconfig);
    inside.expect(kinds::DEPLOYMENT, "kube-scheduler");
}
