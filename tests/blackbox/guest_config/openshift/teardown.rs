use hostplane_engine::Kind;
use hostplane_engine::kinds::{CLAIM, CONTROL_PLANE, DEPLOYMENT, ENDPOINT_SLICE, POD, SERVICE};
use hostplane_engine::object::Fields;
use http::Method;
use serde_json::{Value, json};

use super::{
    INGRESS_CONTROLLER, OpenShift, REGISTRY_CONFIG, VIRTUAL_MACHINE, add, kind, path, pod,
};
use crate::support::hosted::Hosted;
use crate::support::operator::Operator;
use crate::support::process::free_port;
use crate::support::server::WITH_ADD_ONS;
use crate::support::{assert_contains, wait_for, wait_until};

const DESTROYED: &str = "CloudResourcesDestroyed";
const ADMISSION: &str = "admissionregistration.k8s.io";
const MUTATING: &Kind = &kind(
    "MutatingWebhookConfiguration",
    ADMISSION,
    "mutatingwebhookconfigurations",
    false,
);
const VALIDATING: &Kind = &kind(
    "ValidatingWebhookConfiguration",
    ADMISSION,
    "validatingwebhookconfigurations",
    false,
);
const POLICY: &Kind = &kind(
    "ValidatingAdmissionPolicy",
    ADMISSION,
    "validatingadmissionpolicies",
    false,
);
const REGISTRY_POLICY: &str = "deny-removed-managementstate";
const VOLUME: &Kind = &kind("PersistentVolume", "", "persistentvolumes", false);

fn held(mut object: Value) -> Value {
    object["metadata"]["finalizers"] = json!(["a.test/cloud"]);
    object
}

fn with_api_server(spec: Value) -> OpenShift {
    let wish = json!({ "hypershift.openshift.io/cleanup-cloud-resources": "true" });
    let cluster = OpenShift::furnished(held(
        json!({ "metadata": { "annotations": wish }, "spec": spec }),
    ));
    let template = pod(json!({ "metadata": { "labels": { "a": "b" } } }));
    let spec = json!({ "selector": { "matchLabels": { "a": "b" } }, "template": template });
    cluster.add_at_home(DEPLOYMENT, "kube-apiserver", json!({ "spec": spec }));
    cluster
}

/// As the control plane's operator would.
fn report(cluster: &OpenShift, name: &str, status: &str, reason: &str) {
    let hosted = &cluster.0.hosted;
    let mut conditions = hosted.control_plane()["status"]["conditions"]
        .items()
        .to_vec();
    conditions.retain(|condition| condition["type"] != name);
    let time = "2026-01-01T00:00:00Z";
    conditions.push(json!({ "type": name, "status": status, "reason": reason, "message": "", "lastTransitionTime": time }));
    hosted.patch_status(
        CONTROL_PLANE,
        "example",
        &json!({ "conditions": conditions }),
    );
}

fn refusal_of_a_pod(cluster: &OpenShift) -> Option<String> {
    let late = pod(json!({ "metadata": { "name": "late" } }));
    let answer = cluster.0.guest.send(
        Method::POST,
        &format!("{}?dryRun=All", path(POD, "default/")),
        &late,
    );
    answer.err().map(|refusal| refusal.message)
}

/// The guest is the next test's too.
fn unblock(cluster: &OpenShift, operator: Operator) {
    wait_for("the block", || refusal_of_a_pod(cluster));
    drop(operator);
    cluster.delete(VALIDATING, "hosted-cluster-resource-cleanup");
    wait_until("pods to be let in", || refusal_of_a_pod(cluster).is_none());
}

#[test]
fn a_webhook_that_calls_the_control_plane_is_deleted() {
    let cluster = OpenShift::furnished(json!({}));
    let add_service = |name, labels: Value| {
        cluster.add_at_home(
            SERVICE,
            name,
            json!({ "metadata": { "labels": labels }, "spec": { "ports": [{ "port": 1 }] } }),
        );
    };
    add_service("etcd", json!({}));
    add_service(
        "open",
        json!({ "hypershift.openshift.io/allow-guest-webhooks": "true" }),
    );
    // Without rules, none is ever called.
    let add_webhook = |kind, name, host: &str| {
        let client = json!({ "url": format!("https://{host}/") });
        let webhook = json!({ "name": "a.b.test", "admissionReviewVersions": ["v1"], "sideEffects": "None", "clientConfig": client });
        cluster.add(kind, name, json!({ "webhooks": [webhook] }));
    };
    for (name, host) in [
        ("allowed", "open"),
        ("alike", "etcd-policy.test"),
        ("early", "later"),
        ("short", "etcd:2379"),
    ] {
        add_webhook(VALIDATING, name, host);
    }
    let _operator = cluster.start("None", "resources");
    cluster.expect_gone(VALIDATING, "short");
    add_webhook(
        MUTATING,
        "long",
        &format!("etcd.{}.svc", cluster.0.hosted.namespace),
    );
    cluster.expect_gone(MUTATING, "long");
    assert!(cluster.get(VALIDATING, "early").is_some());
    add_service("later", json!({}));
    cluster.expect_gone(VALIDATING, "early");
    assert!(
        ["allowed", "alike"]
            .iter()
            .all(|name| cluster.get(VALIDATING, name).is_some())
    );
}

#[test]
fn a_deleted_cluster_gives_back_its_cloud_resources_and_says_which_are_left() {
    let cluster = with_api_server(json!({}));
    let hosted = &cluster.0.hosted;
    let balancer = |labels: Value| json!({ "metadata": { "labels": labels }, "spec": { "type": "LoadBalancer", "ports": [{ "port": 1 }] } });
    let of_ingress =
        json!({ "ingresscontroller.operator.openshift.io/owning-ingresscontroller": "default" });
    cluster.add(SERVICE, "app/web", held(balancer(json!({}))));
    cluster.add(SERVICE, "openshift-ingress/router", balancer(of_ingress));
    cluster.add(INGRESS_CONTROLLER, "app/ingress", held(json!({})));
    // An earlier test's operator may have made one.
    if cluster.get(REGISTRY_CONFIG, "cluster").is_none() {
        cluster.add(REGISTRY_CONFIG, "cluster", json!({}));
    }
    cluster.patch_status(
        REGISTRY_CONFIG,
        "cluster",
        json!({ "storage": { "managementState": "Managed" } }),
    );
    let (modes, size) = (["ReadWriteOnce"], json!({ "storage": "1Gi" }));
    for (name, policy) in [("disk", "Delete"), ("kept", "Retain")] {
        let source = json!({ "driver": "a.test", "volumeHandle": name });
        let spec = json!({ "accessModes": modes, "capacity": size, "csi": source, "persistentVolumeReclaimPolicy": policy });
        cluster.add(VOLUME, name, json!({ "spec": spec }));
    }
    cluster.add(
        CLAIM,
        "app/data",
        json!({ "spec": { "accessModes": modes, "resources": { "requests": size } } }),
    );
    let volumes = json!([{ "name": "a", "persistentVolumeClaim": { "claimName": "data" } }]);
    for (address, volumes) in [
        ("app/writer", volumes),
        ("app/other", json!([])),
        ("openshift-ingress/router", json!([])),
    ] {
        cluster.add(
            POD,
            address,
            pod(json!({ "spec": { "nodeName": "gone", "volumes": volumes } })),
        );
    }
    hosted.delete(CONTROL_PLANE, "example");
    let rule = json!({ "operations": ["UPDATE"], "apiGroups": ["a.test"], "apiVersions": ["*"], "resources": ["*"] });
    let spec = json!({ "matchConstraints": { "resourceRules": [rule] }, "validations": [{ "expression": "true" }] });
    cluster.add(POLICY, REGISTRY_POLICY, json!({ "spec": spec }));
    let operator = cluster.start("Azure", "resources");
    cluster.0.pass(&operator, "teardown");
    assert!(!cluster.get(SERVICE, "app/web").unwrap().is_being_deleted());

    report(&cluster, "CVOScaledDown", "True", "CVOScaledDown");
    let left = "waiting for image-registry (cluster); ingress-controllers (app/ingress); \
                loadbalancers (app/web, openshift-ingress/router); persistent-volumes (disk)";
    hosted.expect_condition(DESTROYED, "False/RemainingCloudResources", left);
    assert_eq!(
        cluster.get(REGISTRY_CONFIG, "cluster").unwrap()["spec"]["managementState"],
        "Removed"
    );
    for (kind, address) in [
        (CLAIM, "app/data"),
        (POD, "app/writer"),
        (POD, "openshift-ingress/router"),
    ] {
        assert_eq!(cluster.get(kind, address), None);
    }
    assert!(!cluster.get(POD, "app/other").unwrap().is_being_deleted());
    assert_contains(
        wait_for("a refusal", || refusal_of_a_pod(&cluster)),
        "block-resources",
    );
    assert_eq!(cluster.get(POLICY, REGISTRY_POLICY), None);

    for (kind, address) in [(SERVICE, "app/web"), (INGRESS_CONTROLLER, "app/ingress")] {
        cluster.patch(kind, address, json!({ "metadata": { "finalizers": null } }));
        cluster.expect_gone(kind, address);
    }
    cluster.delete(SERVICE, "openshift-ingress/router");
    cluster.delete(VOLUME, "disk");
    cluster.patch_status(REGISTRY_CONFIG, "cluster", json!({ "storage": null }));
    hosted.expect_condition(DESTROYED, "True/CloudResourcesDestroyed", "");
    assert!(cluster.get(VOLUME, "kept").is_some());
    unblock(&cluster, operator);
}

#[test]
fn an_external_kubevirt_cluster_gets_the_endpoints_and_loses_the_passthrough() {
    const PASSTHROUGH: &str = "default-ingress-passthrough-service-id";
    let infra = Hosted::on(&WITH_ADD_ONS);
    let secret = json!({ "name": "infra", "key": "kubeconfig" });
    let credentials = json!({ "infraNamespace": infra.namespace, "infraKubeConfigSecret": secret });
    let kubevirt =
        json!({ "generateID": "id", "baseDomainPassthrough": true, "credentials": credentials });
    let cluster =
        with_api_server(json!({ "platform": { "type": "KubeVirt", "kubevirt": kubevirt } }));
    let at = |name| format!("{}/{name}", infra.namespace);
    add(
        &infra.api,
        SERVICE,
        &at(PASSTHROUGH),
        json!({ "spec": { "ports": [{ "port": 443 }] } }),
    );
    add(&infra.api, VIRTUAL_MACHINE, &at("m"), json!({}));
    cluster.add_machine("m", json!({}));
    let mut command = cluster.command("KubeVirt");
    command
        .arg("--kubevirt-infra-kubeconfig")
        .arg(&WITH_ADD_ONS.admin_kubeconfig);
    let operator = Operator::start(&mut command).started();
    infra.expect(ENDPOINT_SLICE, &format!("{PASSTHROUGH}-m-ipv4"));

    cluster.0.hosted.delete(CONTROL_PLANE, "example");
    report(&cluster, "CVOScaledDown", "True", "CVOScaledDown");
    wait_until("the Service to go", || {
        infra.get(SERVICE, PASSTHROUGH).is_none()
    });
    unblock(&cluster, operator);
}

#[test]
fn a_guest_that_does_not_answer_is_reported_and_a_timeout_stands() {
    let mut cluster = with_api_server(json!({}));
    let (file, port) = (
        tempfile::NamedTempFile::new().unwrap(),
        super::FURNISHED_GUEST.port,
    );
    let kubeconfig = std::fs::read_to_string(&cluster.0.guest_kubeconfig).unwrap();
    std::fs::write(
        &file,
        kubeconfig.replace(&format!(":{port}"), &format!(":{}", free_port())),
    )
    .unwrap();
    cluster.0.guest_kubeconfig = file.path().into();
    let hosted = &cluster.0.hosted;
    hosted.delete(CONTROL_PLANE, "example");
    report(&cluster, "CVOScaledDown", "True", "CVOScaledDown");
    let operator = cluster.start("None", "resources");
    hosted.expect_condition(
        DESTROYED,
        "False/ErrorOccurred",
        "cannot reach the API server",
    );
    hosted.delete(DEPLOYMENT, "kube-apiserver");
    hosted.expect_condition(
        DESTROYED,
        "False/CloudResourcesCleanupSkipped",
        "kube-apiserver is gone",
    );

    report(
        &cluster,
        DESTROYED,
        "False",
        "CloudResourcesDeletionTimedOut",
    );
    cluster.0.pass(&operator, "status");
    assert_eq!(
        hosted.control_plane().condition(DESTROYED).unwrap()["reason"],
        "CloudResourcesDeletionTimedOut"
    );
}
