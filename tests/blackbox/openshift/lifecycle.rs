use std::collections::BTreeMap;

use hostplane_api::hypershift;
use hostplane_engine::kinds;
use hostplane_engine::object::Fields;
use http::Method;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::openshift::{OpenShift, VERSION, release};
use crate::support::{assert_contains, wait_for, wait_until};

const CONFIGURATION: &str = "ValidHostedControlPlaneConfiguration";

fn versions(cluster: &OpenShift) -> BTreeMap<String, Value> {
    let version = |(kind, mut object): (&'static hostplane_engine::Kind, Value)| {
        (
            kind.named(object.name()).to_string(),
            object["metadata"]["resourceVersion"].take(),
        )
    };
    cluster.objects().into_iter().map(version).collect()
}

#[test]
fn components_start_in_order_and_a_settled_control_plane_is_left_alone() {
    let cluster = OpenShift::new(
        &release(VERSION, &[]).image,
        &json!({ "spec": { "fips": true } }),
    );
    let mut services = cluster.control_plane()["spec"]["services"].take();
    services[1]["servicePublishingStrategy"]["nodePort"]["address"] = "fd00::7".into();
    cluster.change(&json!({ "spec": { "services": services } }));
    let mut operator = cluster.start_operator();
    let waits = |name, text| {
        cluster.expect_condition_of(
            kinds::COMPONENT,
            name,
            "RolloutComplete",
            "False/WaitingForDependencies",
            text,
        )
    };
    waits("kube-apiserver", "etcd, featuregate-generator");
    waits("dns-operator", "kube-apiserver, openshift-apiserver");
    assert!(cluster.get(kinds::DEPLOYMENT, "kube-apiserver").is_none());
    assert!(cluster.control_plane()["status"]["kubeConfig"].is_null());
    cluster.expect_warning("spec.fips");
    operator.process.wait_for_output("lacks the feature fips");

    let failed = cluster.expect(kinds::JOB, "featuregate-generator");
    cluster.end_job(failed.name(), ["FailureTarget", "Failed"]);
    wait_until("another Job", || {
        cluster.expect(kinds::JOB, failed.name()).uid() != failed.uid()
    });

    cluster.settle(&operator);
    let status = cluster.control_plane()["status"].take();
    assert_eq!(
        status["kubeConfig"],
        json!({ "name": "admin-kubeconfig", "key": "kubeconfig" })
    );
    assert_eq!(status["kubeadminPassword"]["name"], "kubeadmin-password");
    assert_contains(
        status["oauthCallbackURLTemplate"].text(),
        "https://[fd00::7]:",
    );
    let hash = json!({ "metadata": { "annotations": { hypershift!("kubeadmin-secret-hash"): "another" } } });
    cluster.patch(kinds::SECRET, "kubeadmin-password", &hash);
    cluster.settle(&operator);
    assert_contains(
        cluster.pod_of("oauth-openshift")["metadata"].to_string(),
        "another",
    );
    assert_eq!(status["controlPlaneVersion"]["desired"]["version"], VERSION);
    let components = cluster.list(kinds::COMPONENT);
    let conditions = components
        .iter()
        .map(|component| &component["status"])
        .chain([&status]);
    assert!(
        conditions
            .flat_map(|status| status["conditions"].items())
            .all(|condition| condition["reason"] != "")
    );
    assert!(
        !operator
            .process
            .output()
            .contains(&cluster.secret_text("kubeadmin-password", "password"))
    );

    let before = versions(&cluster);
    operator.process.end(Signal::TERM);
    cluster.settle(&cluster.start_operator());
    assert_eq!(versions(&cluster), before);
}

#[test]
fn what_leaves_the_spec_leaves_the_namespace_and_bad_input_changes_nothing() {
    let toleration = json!({ "key": "reserved", "operator": "Exists" });
    let (cluster, mut operator) =
        OpenShift::available(&json!({ "spec": { "tolerations": [toleration] } }));
    let tolerates = || {
        cluster.pod_of("dns-operator")["spec"]["tolerations"]
            .items()
            .contains(&toleration)
    };
    assert!(tolerates());

    let (good, before) = (cluster.control_plane(), cluster.changes());
    let annotated =
        |key: &str, value: &str| json!({ "metadata": { "annotations": { key: value } } });
    let mut services = good["spec"]["services"].clone();
    services[2]["service"] = "OIDC".into();
    let cases = [
        (
            annotated(
                "resource-request-override.hypershift.openshift.io/etcd",
                "cpu=1",
            ),
            "COMPONENT.CONTAINER",
        ),
        (
            annotated(
                "resource-request-override.hypershift.openshift.io/etcd.etcd",
                "cpu",
            ),
            "RESOURCE=AMOUNT",
        ),
        (
            annotated("hostplane.dev/etcd-flags", "--log-level=debug"),
            "only a Kubernetes control plane",
        ),
        (json!({ "spec": { "services": services } }), "Konnectivity"),
    ];
    for (patch, cause) in cases {
        cluster.change(&patch);
        cluster.expect_condition(CONFIGURATION, "False/InvalidConfiguration", cause);
        cluster.restore(&good);
        cluster.expect_condition(CONFIGURATION, "True", "");
    }
    assert_eq!(cluster.changes(), before);
    assert!(operator.process.is_running());

    // The prober has no requests of its own.
    cluster.annotate(
        "resource-request-override.hypershift.openshift.io/dns-operator.availability-prober",
        Some("cpu=7m"),
    );
    cluster.annotate(hypershift!("disable-machine-management"), Some("true"));
    let oauth = json!({ "oauth": { "tokenConfig": { "accessTokenMaxAgeSeconds": 600 } } });
    cluster.change(&json!({ "spec": { "tolerations": null, "configuration": oauth } }));
    cluster.settle(&operator);
    assert!(!tolerates());
    assert_eq!(
        cluster.pod_of("dns-operator")["spec"]["initContainers"][0]["resources"]["requests"]["cpu"],
        "7m"
    );
    let left: Vec<_> = versions(&cluster).into_keys().collect();
    let is_gone = |name: &str| left.iter().all(|id| !id.contains(name));
    assert!(
        is_gone("machine-approver")
            && is_gone("cluster-autoscaler")
            && is_gone("kubeadmin-password"),
        "{left:?}"
    );
    assert!(cluster.control_plane()["status"]["kubeadminPassword"].is_null());

    cluster.delete(kinds::SECRET, "root-ca");
    cluster.expect_condition("KeysAvailable", "False/KeyLost", "Secret root-ca");
    assert!(cluster.get(kinds::SECRET, "root-ca").is_none());
}

/// As hosted-cluster-config-operator would.
fn set_condition(cluster: &OpenShift, condition: &Value) {
    wait_for("a write without a conflict", || {
        let mut object = cluster.control_plane();
        let mut list = object["status"]["conditions"].items().to_vec();
        list.retain(|present| present["type"] != condition["type"]);
        list.push(condition.clone());
        object["status"]["conditions"] = list.into();
        cluster
            .api
            .send(
                Method::PUT,
                &cluster.path(kinds::CONTROL_PLANE, "example/status"),
                &object,
            )
            .ok()
    });
}

fn condition(name: &str, status: &str, message: &str, time: &str) -> Value {
    json!({ "type": name, "status": status, "reason": "Reported", "message": message, "lastTransitionTime": time })
}

#[test]
fn another_writers_conditions_survive_and_deletion_says_when_it_gives_up_on_the_cloud() {
    const LONG_AGO: &str = "2020-01-01T00:00:00Z";
    let cleanup = json!({ "metadata": { "annotations": { hypershift!("cleanup-cloud-resources"): "true" } } });
    let (cluster, operator) = OpenShift::available(&cleanup);
    for round in 0..20 {
        cluster.change(&json!({ "spec": { "pausedUntil": (round % 2 == 0).to_string() } }));
        set_condition(
            &cluster,
            &condition(&format!("Guest{round}"), "True", "", LONG_AGO),
        );
    }
    cluster.settle(&operator);
    cluster.expect_condition("ReconciliationActive", "True", "");
    let object = cluster.control_plane();
    assert!((0..20).all(|round| object.condition(&format!("Guest{round}")).is_some()));

    let finalizers = [hypershift!("finalizer"), "hostplane.dev/test"];
    cluster.change(&json!({ "metadata": { "finalizers": finalizers } }));
    cluster.delete(kinds::CONTROL_PLANE, "example");
    cluster.expect_condition("CVOScaledDown", "False", "cluster-version-operator");
    assert_eq!(
        cluster.expect(kinds::DEPLOYMENT, "cluster-version-operator")["spec"]["replicas"],
        0
    );
    cluster.report_workloads();
    cluster.expect_condition("CVOScaledDown", "True/CVOScaledDown", "");
    set_condition(
        &cluster,
        &condition(
            "CloudResourcesDestroyed",
            "False",
            "two load balancers",
            LONG_AGO,
        ),
    );
    cluster.pass(&operator);
    assert_eq!(
        cluster.control_plane()["metadata"]["finalizers"],
        json!(finalizers)
    );

    set_condition(&cluster, &condition("CVOScaledDown", "True", "", LONG_AGO));
    cluster.expect_warning("cloud resources may remain: two load balancers");
    cluster.expect_condition(
        "CloudResourcesDestroyed",
        "False/CloudResourcesDeletionTimedOut",
        "two load balancers",
    );
    wait_until("our finalizer to go", || {
        cluster.control_plane()["metadata"]["finalizers"] == json!([finalizers[1]])
    });
    assert_eq!(cluster.list(kinds::COMPONENT), [] as [Value; 0]);
    assert_contains(operator.process.output(), "gave up after 10 minutes");
}
