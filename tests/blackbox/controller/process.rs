//! The operator as a process: its start, flags, lease and side doors.

use hostplane_engine::kinds;
use hostplane_engine::object::Fields;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::hosted::Hosted;
use crate::support::operator::{Operator, get};
use crate::support::server::{PLAIN, WITH_ADD_ONS};
use crate::support::{assert_contains, documents, error_of, project_file};

const LEASE: &str = "control-plane-operator-leader-elect";

#[test]
fn it_starts_with_no_control_plane_no_routes_and_no_monitoring() {
    let hosted = Hosted::on(&PLAIN);
    let mut operator = hosted.start_operator();
    assert_eq!(
        [
            get(operator.health_port, "/healthz"),
            get(operator.health_port, "/readyz")
        ],
        ["ok", "ok"]
    );
    assert_eq!(operator.metric("leader_election_master_status"), 1);
    hosted.create_control_plane(&json!({}));
    hosted.roll_out(&operator);
    assert_eq!(
        operator.metric("hostplane_writes_total{kind=\"StatefulSet\"}"),
        1
    );

    assert!(operator.process.end(Signal::TERM).success());
    for line in operator.process.output().lines() {
        let entry: Value = serde_json::from_str(line).unwrap();
        assert!(
            entry["level"] == "info" && entry["msg"].is_string(),
            "{line}"
        );
        entry["ts"].text().parse::<jiff::Timestamp>().unwrap();
    }
}

#[test]
fn only_the_holder_of_the_lease_works_and_it_hands_over_when_it_stops() {
    let hosted = Hosted::on(&PLAIN);
    let mut first = hosted.start_operator();
    let second = Operator::start(hosted.operator_command().env("POD_NAME", "second"));
    second.process.wait_for_output("waiting for the lease");
    hosted.create_control_plane(&json!({}));
    hosted.roll_out(&first);
    assert_eq!(
        second.metric("controller_runtime_reconcile_total") + second.metric("leader_election"),
        0
    );

    first.process.end(Signal::TERM);
    assert_ne!(
        hosted.expect(kinds::LEASE, LEASE)["spec"]["holderIdentity"],
        "operator"
    );
    let mut second = second.started();
    hosted.pass(&second);

    hosted.patch(
        kinds::LEASE,
        LEASE,
        &json!({ "spec": { "holderIdentity": "third" } }),
    );
    assert_eq!(second.process.wait().code(), Some(1));
    assert_contains(second.process.output(), "third took Lease");
}

#[test]
fn it_takes_the_parent_operators_command_line_and_finds_its_own_image() {
    let hosted = Hosted::on(&PLAIN);
    hosted.create(
        kinds::DEPLOYMENT,
        &documents(&project_file("deploy/standalone/deployment.yaml"))[0],
    );
    hosted.create_control_plane(&json!({}));
    let mut command = hosted.operator_command();
    command
        .env_remove("CONTROL_PLANE_OPERATOR_IMAGE")
        .env_remove("MY_NAMESPACE");
    command.envs([
        ("DEFAULT_SECURITY_CONTEXT_UID", "2000"),
        ("CERT_ROTATION_SCALE", "1h"),
        ("METRICS_SET", "all"),
    ]);
    command.args([
        "--namespace",
        &hosted.namespace,
        "--deployment-name",
        "control-plane-operator",
    ]);
    command.args([
        "--in-cluster=false",
        "--enable-ci-debug-output",
        "--registry-overrides",
        "=",
    ]);
    command.args([
        "--socks5-proxy-image=a",
        "--token-minter-image=b",
        "--hosted-cluster-config-operator-image=c",
    ]);
    command.args([
        "--registry-overrides=registry.k8s.io=mirror.example/k8s",
        "--image-overrides=etcd=own.example/etcd:1",
    ]);
    let operator = Operator::start(&mut command).started();
    hosted.roll_out(&operator);

    let scheduler = hosted.pod("kube-scheduler")["spec"].take();
    assert_eq!(
        scheduler["containers"][0]["image"],
        "mirror.example/k8s/kube-scheduler:v1.34.3"
    );
    assert_eq!(scheduler["initContainers"][0]["image"], "hostplane:latest");
    assert_eq!(scheduler["securityContext"]["runAsUser"], 2000);
    assert_eq!(
        hosted.pod("etcd")["spec"]["containers"][0]["image"],
        "own.example/etcd:1"
    );
    hosted.patch(
        kinds::DEPLOYMENT,
        "kube-scheduler",
        &json!({ "spec": { "replicas": 2 } }),
    );
    operator
        .process
        .wait_for_output("undid another writer's change");
}

#[test]
fn a_bad_variable_stops_the_start_and_is_named() {
    let hosted = Hosted::on(&PLAIN);
    let cases = [
        ("METRICS_SET", "some"),
        ("CERT_ROTATION_SCALE", "25h"),
        ("CERTIFICATE_VALIDITY", "1y"),
        ("CERTIFICATE_RENEWAL_PERCENTAGE", "30"),
        ("DEFAULT_SECURITY_CONTEXT_UID", "me"),
        ("CONTROL_PLANE_OPERATOR_IMAGE", "a b"),
        ("MY_NAMESPACE", ""),
        ("KUBECONFIG", "/nonexistent"),
    ];
    for (name, value) in cases {
        assert_contains(error_of(hosted.operator_command().env(name, value)), name);
    }
}

#[test]
fn monitors_follow_the_metrics_set_where_their_kind_exists() {
    let hosted = Hosted::on(&WITH_ADD_ONS);
    hosted.create_control_plane(&json!({}));
    let operator = Operator::start(hosted.operator_command().env("METRICS_SET", "SRE")).started();
    hosted.roll_out(&operator);
    assert_eq!(hosted.list(kinds::SERVICE_MONITOR).len(), 4);

    let set = |text: &str| json!({ "metadata": { "name": "sre-metric-set" }, "data": { "config": text } });
    hosted.create(
        kinds::CONFIG_MAP,
        &set("etcd:\n- {action: drop, regex: go_.*}"),
    );
    hosted.roll_out(&operator);
    let rules = || {
        hosted.expect(kinds::SERVICE_MONITOR, "etcd")["spec"]["endpoints"][0]["metricRelabelings"]
            .take()
    };
    assert_eq!(rules(), json!([{ "action": "drop", "regex": "go_.*" }]));

    hosted.patch(kinds::CONFIG_MAP, "sre-metric-set", &set("etcd: ["));
    hosted.expect_condition(
        "ReconciliationSucceeded",
        "True",
        "monitors waits for valid YAML in ConfigMap sre-metric-set",
    );
    assert_eq!(rules().items().len(), 1);
}
