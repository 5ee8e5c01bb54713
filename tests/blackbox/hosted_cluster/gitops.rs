//! What the tools that wait for an object make of our statuses. Helm's `--wait` is kstatus, as in Flux.

use hostplane_engine::kinds::{HOSTED_CLUSTER, NODE_POOL};
use hostplane_engine::object::Fields;
use serde_json::{Value, json};

use crate::support::fleet::{Fleet, example_of};
use crate::support::helm::Helm;
use crate::support::hosted::merge;
use crate::support::process::{Process, tool};
use crate::support::server::with_our_crds;
use crate::support::{assert_contains, documents, error_of, project_file, stdout_of, wait_until};

fn as_lua(value: &Value) -> String {
    let table = |entries: Vec<String>| format!("{{ {} }}", entries.join(", "));
    match value {
        Value::Null => "nil".into(),
        Value::String(text) => format!("[==[{text}]==]"),
        Value::Array(items) => table(items.iter().map(as_lua).collect()),
        Value::Object(fields) => table(
            fields
                .iter()
                .map(|(key, field)| format!("[ {key:?} ] = {}", as_lua(field)))
                .collect(),
        ),
        other => other.to_string(),
    }
}

/// By the script for its kind, which has no library but the base one there.
fn argo_health(object: &Value) -> String {
    let checks = documents(&project_file("deploy/gitops/argo-cd.yaml")).remove(0);
    let key = format!(
        "resource.customizations.health.hypershift.openshift.io_{}",
        object["kind"].text()
    );
    let shown = json!({ "metadata": { "generation": object["metadata"]["generation"] }, "status": object["status"] });
    let script = format!(
        "local check = function() {} end setfenv(check, {{ obj = {}, ipairs = ipairs }}) io.write(check().status)",
        checks["data"][key].text(),
        as_lua(&shown)
    );
    stdout_of(tool("lua5.1").args(["-e", &script]))
}

#[test]
fn kubectl_kstatus_and_argo_cd_wait_until_a_change_is_rolled_out() {
    let fleet = Fleet::on(with_our_crds());
    let helm = Helm::on(&fleet.server.admin_kubeconfig);
    let cluster = || fleet.expect(HOSTED_CLUSTER, "a");
    let is_ready = || {
        let mut wait = fleet.server.kubectl();
        wait.args([
            "wait",
            "-n",
            &fleet.namespace,
            "hc/a",
            "--for=condition=Ready",
            "--timeout=0",
        ]);
        wait.output().unwrap().status.success()
    };
    let expect_health = |health: &str| wait_until(health, || argo_health(&cluster()) == health);
    let mut object = fleet.cluster("a", &json!({}));
    helm.write(
        "a/Chart.yaml",
        "{ apiVersion: v2, name: a, version: 1.0.0 }",
    );
    let mut apply = |patch: Value, timeout: &str| {
        merge(&mut object, &patch);
        helm.write("a/templates/cluster.yaml", object.to_string());
        helm.command(&format!(
            "upgrade --install a a -n={} --wait --timeout={timeout}",
            fleet.namespace
        ))
    };

    // No operator has seen it.
    assert_contains(error_of(&mut apply(json!({}), "8s")), "InProgress");
    assert_eq!(argo_health(&cluster()), "Progressing");
    let _operator = fleet.start_operator();
    let mut waiting = Process::start(&mut apply(json!({}), "3m"));
    fleet.expect_condition_of(HOSTED_CLUSTER, "a", "Ready", "False", "etcd");
    assert!(waiting.is_running() && !is_ready());
    fleet.roll_out("a");
    assert!(waiting.wait().success(), "{}", waiting.output());
    assert!(is_ready());
    expect_health("Healthy");

    // It stays Available throughout a change.
    let change = json!({ "spec": { "nodeSelector": { "a": "b" } } });
    assert_contains(error_of(&mut apply(change, "8s")), "InProgress");
    assert!(!is_ready() && cluster().condition("Available").unwrap()["status"] == "True");
    assert_eq!(argo_health(&cluster()), "Progressing");
    wait_until("the change to be rolled out", || {
        fleet.roll_out("a");
        is_ready()
    });

    let mistake = json!({ "spec": { "sshKey": { "name": "absent" } } });
    let _ = apply(mistake, "1s").output();
    fleet.expect_condition_of(HOSTED_CLUSTER, "a", "Stalled", "True", "Secret absent");
    assert_contains(error_of(&mut apply(json!({}), "8s")), "Failed");
    expect_health("Degraded");
    fleet.put_secret("absent", &[("id_rsa.pub", b"ssh-ed25519 AAAA")]);
    wait_until("the mistake to be mended", || {
        cluster().condition("Stalled").is_none()
    });
    fleet.patch(
        HOSTED_CLUSTER,
        "a",
        &json!({ "spec": { "pausedUntil": "true" } }),
    );
    expect_health("Suspended");

    let mut pool = example_of(NODE_POOL);
    pool["metadata"] = json!({ "name": "a" });
    pool["spec"]["clusterName"] = "a".into();
    assert_eq!(
        fleet.create(NODE_POOL, &pool)["status"]["observedGeneration"],
        -1
    );
    let pool = || fleet.expect(NODE_POOL, "a");
    fleet.expect_condition_of(NODE_POOL, "a", "Reconciling", "True", "");
    assert_eq!(argo_health(&pool()), "Progressing");
    fleet.patch(
        NODE_POOL,
        "a",
        &json!({ "spec": { "config": [{ "name": "absent" }] } }),
    );
    fleet.expect_condition_of(NODE_POOL, "a", "Stalled", "True", "absent");
    assert_eq!(pool()["status"]["observedGeneration"], 2);
    assert!(pool().condition("Reconciling").is_none());
    assert_eq!(argo_health(&pool()), "Degraded");
}
