use hostplane_engine::kinds::{CONFIG_MAP, DISRUPTION_BUDGET, MACHINE_SET, NODE, POD};
use hostplane_engine::object::Fields;
use serde_json::{Value, json};

use super::{OpenShift, PROXY, owner, pod};
use crate::guest_config::CONFIGURED;
use crate::support::assert_contains;
use crate::support::registry::REGISTRY;

const DAEMON: &str = "machineconfiguration.openshift.io/";
const POOL: &str = "hypershift.openshift.io/nodePool";

fn says<'a>(object: &'a Value, prefix: &str, key: &str) -> &'a str {
    object
        .annotation(&format!("{prefix}{key}"))
        .unwrap_or_default()
}

fn annotations(prefix: &str, entries: &[(&str, &str)]) -> Value {
    let all: Value = entries
        .iter()
        .map(|(key, value)| (format!("{prefix}{key}"), *value))
        .collect();
    json!({ "metadata": { "annotations": all } })
}

#[test]
fn a_drain_honours_a_budget_and_says_so() {
    let cluster = OpenShift::new(json!({}));
    let expect_note = |text| cluster.0.hosted.expect_condition(CONFIGURED, "True", text);
    let place = |name: &str, node: &str, metadata: Value| {
        let status =
            json!({ "phase": "Running", "conditions": [{ "type": "Ready", "status": "True" }] });
        let object =
            pod(json!({ "metadata": metadata, "spec": { "nodeName": node }, "status": status }));
        cluster.add(POD, &format!("drain/{name}"), object);
    };
    let daemon_set = json!({ "apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": { "name": "a", "uid": "1" } });
    cluster.add(
        NODE,
        "drained",
        annotations(DAEMON, &[("desiredDrain", "drain-1")]),
    );
    place("free", "drained", json!({}));
    place(
        "guarded",
        "drained",
        json!({ "labels": { "app": "guarded" } }),
    );
    place(
        "daemon",
        "drained",
        json!({ "ownerReferences": owner(&daemon_set) }),
    );
    place(
        "mirror",
        "drained",
        json!({ "annotations": { "kubernetes.io/config.mirror": "1" } }),
    );
    place("machine-config-daemon-drained", "drained", json!({}));
    place("elsewhere", "other", json!({}));
    let spec = json!({ "minAvailable": 1, "selector": { "matchLabels": { "app": "guarded" } } });
    let status = json!({ "observedGeneration": 1, "disruptionsAllowed": 0, "currentHealthy": 1, "desiredHealthy": 1 });
    cluster.add(
        DISRUPTION_BUDGET,
        "drain/the-budget",
        json!({ "spec": spec, "status": status }),
    );
    let _operator = cluster.start("None", "drainer");

    expect_note(
        "pod drain/free to end, pod drain/guarded (The disruption budget the-budget needs 1",
    );
    let is_ending = |name| {
        cluster
            .get(POD, &format!("drain/{name}"))
            .unwrap()
            .is_being_deleted()
    };
    assert!(is_ending("free") && !is_ending("guarded"));
    let node = cluster.get(NODE, "drained").unwrap();
    assert_eq!(
        (
            &node["spec"]["unschedulable"],
            says(&node, DAEMON, "lastAppliedDrain")
        ),
        (&json!(true), "")
    );

    cluster.delete(POD, "drain/free");
    cluster.patch_status(
        DISRUPTION_BUDGET,
        "drain/the-budget",
        json!({ "disruptionsAllowed": 1 }),
    );
    expect_note("waits for pod drain/guarded to end");
    cluster.delete(POD, "drain/guarded");
    cluster.expect(NODE, "drained", |node| {
        says(node, DAEMON, "lastAppliedDrain") == "drain-1"
    });
    assert_eq!(
        [
            "daemon",
            "mirror",
            "machine-config-daemon-drained",
            "elsewhere"
        ]
        .map(is_ending),
        [false; 4]
    );

    cluster.patch(
        NODE,
        "drained",
        annotations(DAEMON, &[("desiredDrain", "melt-1")]),
    );
    cluster
        .0
        .hosted
        .expect_condition(CONFIGURED, "False/ReconciliationError", "\"melt-1\"");
    cluster.patch(
        NODE,
        "drained",
        annotations(DAEMON, &[("desiredDrain", "uncordon-1")]),
    );
    let node = cluster.expect(NODE, "drained", |node| {
        says(node, DAEMON, "lastAppliedDrain") == "uncordon-1"
    });
    assert_eq!(node["spec"]["unschedulable"], Value::Null);
    cluster.0.hosted.expect_condition(CONFIGURED, "True", "");
}

#[test]
fn a_pool_is_labelled_once_and_upgraded_a_node_at_a_time() {
    let release = REGISTRY.release("4.21.0", &[], &json!({}));
    let cluster = OpenShift::new(json!({ "spec": { "releaseImage": release.image } }));
    let hosted = &cluster.0.hosted;
    let mut set = annotations(
        POOL,
        &[
            ("CurrentConfigVersion", "old"),
            ("TargetConfigVersion", "new"),
        ],
    );
    let metal = json!({ "apiGroup": "example.test", "kind": "MetalTemplate", "name": "pool" });
    let machine = json!({ "clusterName": "c", "bootstrap": {}, "infrastructureRef": metal });
    set["spec"] = json!({ "clusterName": "c", "selector": {}, "template": { "spec": machine } });
    let set = cluster.add_at_home(MACHINE_SET, "pool", set);
    for name in ["a", "b"] {
        let mut machine = annotations(
            POOL,
            &[
                ("", "clusters/pool"),
                ("Taints", r#"[{"key":"start","effect":"NoSchedule"}]"#),
            ],
        );
        machine["metadata"]["ownerReferences"] = owner(&set);
        machine["status"] = json!({ "nodeRef": { "name": name } });
        cluster.add_machine(name, machine);
        cluster.add(
            NODE,
            name,
            annotations(
                DAEMON,
                &[
                    ("currentConfig", "old"),
                    ("desiredConfig", "old"),
                    ("state", "Done"),
                ],
            ),
        );
    }
    cluster.add(
        PROXY,
        "cluster",
        json!({ "status": { "httpsProxy": "http://a.test" } }),
    );
    let operator = cluster.start("None", "inplaceupgrader,node");

    let node = cluster.expect(NODE, "a", |node| node.label(POOL) == Some("pool"));
    assert!(
        node["spec"]["taints"]
            .items()
            .iter()
            .any(|taint| taint["key"] == "start")
    );
    cluster.patch(NODE, "a", json!({ "spec": { "taints": null } }));

    hosted.expect_condition(
        CONFIGURED,
        "True",
        "waits for the payload in Secret token-pool-new",
    );
    hosted.put_secret("token-pool-new", &[("payload", b"H4sI")]);
    let daemon = |node| format!("pool-upgrade/machine-config-daemon-{node}");
    let spec = cluster.expect(POD, &daemon("a"), |_| true)["spec"].take();
    assert_eq!(
        spec["containers"][0]["image"],
        release.components["machine-config-operator"]
    );
    assert_eq!(
        spec["containers"][0]["env"],
        json!([{ "name": "HTTPS_PROXY", "value": "http://a.test" }])
    );
    let configuration = cluster
        .get(CONFIG_MAP, "pool-upgrade/pool-upgrade")
        .unwrap();
    assert_eq!(
        configuration["data"],
        json!({ "config": "H4sI", "hash": "new" })
    );
    let desired =
        |name| says(&cluster.get(NODE, name).unwrap(), DAEMON, "desiredConfig").to_owned();

    // It is out of service until it is uncordoned.
    cluster.patch(
        NODE,
        "a",
        annotations(
            DAEMON,
            &[("currentConfig", "new"), ("desiredDrain", "uncordon-new")],
        ),
    );
    cluster.assert_settled(&operator, "inplaceupgrader", POD);
    assert_eq!(["a", "b"].map(desired), ["new", "old"]);
    cluster.patch(
        NODE,
        "a",
        annotations(DAEMON, &[("lastAppliedDrain", "uncordon-new")]),
    );
    cluster.expect(POD, &daemon("b"), |_| true);
    assert!(cluster.get(POD, &daemon("a")).unwrap().is_being_deleted());
    assert_contains(
        says(
            &hosted.expect(MACHINE_SET, "pool"),
            POOL,
            "UpgradeInProgressTrue",
        ),
        "1 of 2",
    );

    cluster.patch(
        NODE,
        "b",
        annotations(DAEMON, &[("state", "Degraded"), ("reason", "disk full")]),
    );
    cluster.expect_at_home(MACHINE_SET, "pool", |set| {
        says(set, POOL, "UpgradeInProgressFalse").contains("disk full")
    });
    cluster.patch(
        NODE,
        "b",
        annotations(DAEMON, &[("state", "Done"), ("currentConfig", "new")]),
    );
    let set = cluster.expect_at_home(MACHINE_SET, "pool", |set| {
        says(set, POOL, "CurrentConfigVersion") == "new"
    });
    assert_eq!(set["metadata"]["annotations"].as_object().unwrap().len(), 2);
    assert!(cluster.get(POD, &daemon("b")).unwrap().is_being_deleted());
    cluster.0.pass(&operator, "node");
    assert_eq!(
        cluster.get(NODE, "a").unwrap()["spec"]["taints"],
        Value::Null
    );
}
