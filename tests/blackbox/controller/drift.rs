//! What the operator writes, and what it leaves alone.

use hostplane_engine::object::Fields;
use hostplane_engine::{Kind, kinds};
use rustix::process::Signal;
use serde_json::{Value, json};

use super::{highly_available, unmanaged_etcd};
use crate::support::hosted::{Hosted, WORKLOADS};
use crate::support::operator::{IMAGE, Operator};
use crate::support::server::PLAIN;
use crate::support::{stdout_of, wait_until};

/// Also after a restart, when the operator remembers nothing.
fn assert_settled(hosted: &Hosted, mut operator: Operator) {
    let before = hosted.writes();
    assert!(
        before
            .iter()
            .any(|write| write.contains("deployments/kube-apiserver")),
        "{before:?}"
    );
    hosted.pass(&operator);
    operator.process.end(Signal::TERM);
    hosted.pass(&hosted.start_operator());
    assert_eq!(hosted.writes()[before.len()..], [""; 0]);
}

#[test]
fn a_settled_operator_sends_no_write() {
    for patch in [json!({}), highly_available()] {
        let (hosted, operator) = Hosted::available(&patch);
        assert_settled(&hosted, operator);
    }
}

#[test]
fn a_settled_operator_sends_no_write_with_unmanaged_etcd() {
    let hosted = Hosted::on(&PLAIN);
    let entries = ["etcd-client.crt", "etcd-client.key", "etcd-client-ca.crt"]
        .map(|key| (key, key.as_bytes()));
    hosted.put_secret("external-etcd", &entries);
    hosted.create_control_plane(&unmanaged_etcd("https://etcd.example:2379"));
    let operator = hosted.start_operator();
    hosted.roll_out(&operator);
    hosted.expect_condition("EtcdAvailable", "True/EtcdRunning", "");
    assert_eq!(
        hosted.secret_text("etcd-client-tls", "etcd-client.key"),
        "etcd-client.key"
    );
    assert_eq!(hosted.get(kinds::STATEFUL_SET, "etcd"), None);
    assert_settled(&hosted, operator);
}

#[test]
fn a_value_that_the_server_spells_differently_is_written_once() {
    let key = "resource-request-override.hypershift.openshift.io/kube-scheduler.kube-scheduler";
    let (hosted, operator) =
        Hosted::available(&json!({ "metadata": { "annotations": { key: "cpu=1000m" } } }));
    assert_eq!(
        hosted.pod("kube-scheduler")["spec"]["containers"][0]["resources"]["requests"]["cpu"],
        "1"
    );
    let before = hosted.writes();
    hosted.pass(&operator);
    assert_eq!(hosted.writes(), before);
}

#[test]
fn a_deleted_object_is_put_back() {
    let (hosted, operator) = Hosted::available(&json!({}));
    hosted.create_claim("data-etcd-0");
    let endpoint = hosted.control_plane()["status"]["controlPlaneEndpoint"].take();
    let objects: [(&Kind, &str); 9] = [
        (kinds::SERVICE, "kube-apiserver"),
        (kinds::STATEFUL_SET, "etcd"),
        (kinds::DEPLOYMENT, "kube-scheduler"),
        (kinds::DISRUPTION_BUDGET, "etcd"),
        (kinds::CONFIG_MAP, "client-ca"),
        (kinds::SECRET, "kas-server-crt"),
        (kinds::SECRET, "admin-kubeconfig"),
        (kinds::SECRET, "kas-secret-encryption-config"),
        (kinds::COMPONENT, "etcd"),
    ];
    for (kind, name) in objects {
        let before = hosted.expect(kind, name);
        hosted.delete(kind, name);
        assert_ne!(hosted.expect(kind, name).uid(), before.uid());
        hosted.roll_out(&operator);
    }
    assert_eq!(
        hosted.control_plane()["status"]["controlPlaneEndpoint"],
        endpoint
    );
}

#[test]
fn an_edited_object_is_put_right() {
    let (hosted, operator) = Hosted::available(&json!({}));
    let added_to_pod =
        json!({ "spec": { "template": { "spec": { "nodeSelector": { "a": "b" } } } } });
    let edits: [(&Kind, &str, Value); 9] = [
        (
            kinds::SERVICE,
            "kube-apiserver",
            json!({ "spec": { "ports": [{ "name": "client", "port": 7443 }] } }),
        ),
        (
            kinds::DEPLOYMENT,
            "kube-apiserver",
            json!({ "spec": { "replicas": 5 } }),
        ),
        (kinds::DEPLOYMENT, "kube-scheduler", added_to_pod.clone()),
        (
            kinds::DEPLOYMENT,
            "kube-scheduler",
            json!({ "spec": { "template": { "spec": { "affinity": null } } } }),
        ),
        (kinds::STATEFUL_SET, "etcd", added_to_pod),
        (
            kinds::SERVICE,
            "kube-apiserver",
            json!({ "spec": { "selector": { "a": "b" } } }),
        ),
        (
            kinds::CONFIG_MAP,
            "kas-audit-config",
            json!({ "data": { "policy.yaml": "", "other": "x" } }),
        ),
        (
            kinds::CONFIG_MAP,
            "root-ca",
            json!({ "data": { "ca.crt": "x" } }),
        ),
        (
            kinds::SECRET,
            "admin-kubeconfig",
            json!({ "stringData": { "kubeconfig": "x" } }),
        ),
    ];
    for (kind, name, edit) in edits {
        let content = |object: Value| (object["spec"].clone(), object["data"].clone());
        let before = content(hosted.expect(kind, name));
        assert_ne!(content(hosted.patch(kind, name, &edit)), before);
        wait_until(&format!("{edit} to be undone"), || {
            content(hosted.expect(kind, name)) == before
        });
        hosted.roll_out(&operator);
    }
    assert_settled(&hosted, operator);
}

#[test]
fn foreign_labels_and_a_restart_by_kubectl_stay() {
    let (hosted, operator) = Hosted::available(&json!({}));
    hosted.patch(
        kinds::DEPLOYMENT,
        "kube-scheduler",
        &json!({ "metadata": { "labels": { "team": "a" } } }),
    );
    stdout_of(hosted.server.kubectl().args([
        "-n",
        &hosted.namespace,
        "rollout",
        "restart",
        "deploy/kube-scheduler",
    ]));
    hosted.annotate("hostplane.dev/kube-scheduler-flags", Some("--v=2"));
    hosted.roll_out(&operator);
    assert_eq!(
        hosted.expect(kinds::DEPLOYMENT, "kube-scheduler")["metadata"]["labels"]["team"],
        "a"
    );
    assert!(
        hosted.pod("kube-scheduler")["metadata"]["annotations"]["kubectl.kubernetes.io/restartedAt"]
            .is_string()
    );
}

#[test]
fn a_field_removed_from_the_spec_leaves_the_pods() {
    let (hosted, operator) = Hosted::available(&json!({}));
    let pods = || WORKLOADS.map(|(_, name)| hosted.pod(name));
    let before = pods();
    let additions = |on: bool| {
        let value = |value: Value| if on { value } else { Value::Null };
        json!({
            "metadata": { "annotations": { "hostplane.dev/etcd-flags": value(json!("--log-level=debug")) } },
            "spec": {
                "nodeSelector": value(json!({ "disk": "fast" })),
                "tolerations": value(json!([{ "key": "busy", "operator": "Exists" }])),
                "labels": value(json!({ "team": "a" })),
            },
        })
    };
    hosted.change(&additions(true));
    hosted.roll_out(&operator);
    for pod in pods() {
        assert_eq!(pod["spec"]["nodeSelector"]["disk"], "fast");
        assert_eq!(pod["spec"]["tolerations"][2]["key"], "busy");
        assert_eq!(pod["metadata"]["labels"]["team"], "a");
    }
    assert!(
        hosted.pod("etcd")["spec"]["containers"][0]["args"]
            .items()
            .contains(&json!("--log-level=debug"))
    );

    hosted.change(&additions(false));
    hosted.roll_out(&operator);
    assert_eq!(pods(), before);
}

#[test]
fn other_writers_objects_are_never_pruned() {
    let (hosted, operator) =
        Hosted::available(&json!({ "spec": { "kubeAPIServerDNSName": "api.example.com" } }));
    assert_eq!(
        hosted.control_plane()["status"]["customKubeconfig"]["name"],
        "custom-admin-kubeconfig"
    );
    // HyperShift's other operators mark their objects just as we do.
    let metadata = json!({
        "name": "theirs",
        "labels": { "hypershift.openshift.io/managed-by": "control-plane-operator" },
        "ownerReferences": [crate::support::controller_reference(kinds::CONTROL_PLANE, &hosted.control_plane())],
    });
    let theirs = [
        (kinds::SECRET, "kas-server-crt"),
        (kinds::CONFIG_MAP, "root-ca"),
        (kinds::SERVICE, "etcd-client"),
        (kinds::DEPLOYMENT, "kube-scheduler"),
        (kinds::COMPONENT, "etcd"),
    ];
    for (kind, like) in theirs {
        let mut object = hosted.expect(kind, like);
        object["metadata"] = metadata.clone();
        hosted.create(kind, &object);
    }
    hosted.change(&json!({ "spec": { "kubeAPIServerDNSName": null } }));
    wait_until("our own to be pruned", || {
        hosted
            .get(kinds::SECRET, "custom-admin-kubeconfig")
            .is_none()
    });
    // A name of ours, on an object that is not.
    hosted.put_secret("custom-admin-kubeconfig", &[]);
    hosted.roll_out(&operator);

    let deletions: Vec<_> = hosted
        .writes()
        .into_iter()
        .filter(|write| write.starts_with("delete"))
        .collect();
    assert_eq!(
        deletions,
        [format!(
            "delete {}",
            hosted.path(kinds::SECRET, "custom-admin-kubeconfig")
        )]
    );
    assert!(
        theirs
            .iter()
            .all(|(kind, _)| hosted.get(kind, "theirs").is_some())
    );
    assert!(
        hosted
            .get(kinds::SECRET, "custom-admin-kubeconfig")
            .is_some()
    );
}

#[test]
fn changed_configuration_restarts_its_readers_and_a_renewed_certificate_nobody() {
    let (hosted, operator) = Hosted::available(&json!({}));
    hosted.put_secret("oidc", &[("ca.crt", b"one")]);
    hosted.annotate("hostplane.dev/kube-apiserver-files", Some("secret/oidc"));
    hosted.roll_out(&operator);
    let restarted_by = |change: &dyn Fn()| {
        let before = WORKLOADS.map(|(_, name)| (name, hosted.pod(name)));
        change();
        hosted.roll_out(&operator);
        before
            .into_iter()
            .filter(|(name, pod)| hosted.pod(name) != *pod)
            .map(|(name, _)| name)
            .collect::<Vec<_>>()
    };
    assert_eq!(
        restarted_by(&|| hosted.put_secret("oidc", &[("ca.crt", b"two")])),
        ["kube-apiserver"]
    );
    let leaves = ["kas-server-crt", "etcd-peer-tls", "kcm-server"];
    let renew = || {
        leaves
            .iter()
            .for_each(|name| hosted.delete(kinds::SECRET, name))
    };
    assert_eq!(restarted_by(&renew), [""; 0]);
    assert_eq!(
        restarted_by(&|| hosted.annotate("hypershift.openshift.io/restart-date", Some("now")))
            .len(),
        WORKLOADS.len()
    );
}

#[test]
fn a_newer_operator_restarts_nothing_until_the_pin_is_removed() {
    let (hosted, mut operator) = Hosted::available(&json!({}));
    let prober_image = || hosted.pod("kube-scheduler")["spec"]["initContainers"][0]["image"].take();
    let templates = || WORKLOADS.map(|(_, name)| hosted.pod(name));
    let before = templates();
    operator.process.end(Signal::TERM);
    let newer = "registry.example/hostplane:2";
    let operator = Operator::start(
        hosted
            .operator_command()
            .env("CONTROL_PLANE_OPERATOR_IMAGE", newer),
    )
    .started();
    hosted.expect_condition("UpToDate", "False/UpdateWaits", newer);
    hosted.roll_out(&operator);
    assert_eq!((prober_image(), templates()), (json!(IMAGE), before));
    let writes = hosted.writes();
    hosted.pass(&operator);
    assert_eq!(hosted.writes(), writes);

    hosted.annotate("hostplane.dev/image", None);
    hosted.roll_out(&operator);
    assert_eq!(prober_image(), newer);
}
