use hostplane_engine::kinds::{CONFIG_MAP, MACHINE, NODE};
use hostplane_engine::object::Fields;
use http::Method;
use serde_json::{Value, json};

use super::{CONFIGURED, Pair, path};
use crate::support::server::WITH_ADD_ONS;

pub const POOL: &str = "hypershift.openshift.io/nodePool";
pub const PROVEN: &str = "hostplane.node-restriction.kubernetes.io/pool";

/// Without the one that the API server gives each new Node.
fn taints(node: &Value) -> Vec<String> {
    let all = node["spec"]["taints"]
        .items()
        .iter()
        .filter(|taint| !taint["key"].text().starts_with("node."));
    all.map(|taint| format!("{}={}", taint["key"].text(), taint["value"].text()))
        .collect()
}

fn taint(key: &str, value: &str) -> Value {
    json!({ "key": key, "value": value, "effect": "NoSchedule" })
}

#[test]
fn a_node_keeps_in_step_with_its_pool_and_keeps_what_others_gave_it() {
    let pair = Pair::new();
    let put_pool =
        |settings: Value| pair.put_config_map("nodepool-p", "settings.json", &settings.to_string());
    put_pool(
        json!({ "labels": { "a": "1", "b": "1" }, "taints": [taint("x", "1"), taint("y", "")] }),
    );
    let labels = json!({ PROVEN: "p", "team": "blue" });
    let spec = json!({ "taints": [taint("x", "1"), taint("theirs", "")] });
    pair.add_node(
        "worker",
        &json!({ "metadata": { "labels": labels }, "spec": spec }),
    );
    pair.add_node("stray", &json!({}));
    let stray = pair.get(NODE, "stray");
    let operator = pair.start("node");
    let node = pair.expect(NODE, "worker", |node| node.label("b") == Some("1"));
    assert_eq!(taints(&node), ["x=1", "theirs=", "y="]);

    put_pool(json!({ "labels": { "a": "2" }, "taints": [taint("y", "2")] }));
    let node = pair.expect(NODE, "worker", |node| node.label("a") == Some("2"));
    assert_eq!((node.label("b"), node.label("team")), (None, Some("blue")));
    assert_eq!(taints(&node), ["theirs=", "y=2"]);

    // A kubelet may write this annotation, and must not get rid of a taint that way.
    let forged = json!({ "hostplane.dev/from-pool": r#"{"labels":["team"],"taints":[["theirs","NoSchedule"]]}"# });
    pair.guest.patch(
        &path(NODE, "worker"),
        &json!({ "metadata": { "annotations": forged, "labels": { "a": null } } }),
    );
    let repaired = pair.expect(NODE, "worker", |node| node.label("a") == Some("2"));
    assert_eq!(
        (repaired.label("team"), taints(&repaired)),
        (Some("blue"), taints(&node))
    );

    put_pool(json!({ "labels": { "not a key": "1" } }));
    pair.hosted
        .expect_condition(CONFIGURED, "False/ReconciliationError", "not a key");
    put_pool(json!({ "labels": { "a": "2" }, "taints": [taint("y", "2")] }));
    pair.pass(&operator, "node");
    pair.pass(&operator, "node");
    let settled = pair.guest_writes();
    pair.pass(&operator, "node");
    pair.hosted.delete(CONFIG_MAP, "nodepool-p");
    pair.pass(&operator, "node");
    assert_eq!(pair.guest_writes(), settled);
    assert_eq!(
        (pair.get(NODE, "worker"), pair.get(NODE, "stray")),
        (Some(repaired), stray)
    );
}

#[test]
fn a_machine_speaks_for_the_node_that_it_names_and_for_no_other() {
    const TAINTS: &str = "hypershift.openshift.io/nodePoolTaints";
    let pair = Pair::on(&WITH_ADD_ONS);
    let annotations = json!({ POOL: "clusters/p", TAINTS: json!([taint("x", "1")]).to_string() });
    let labels = json!({ "managed.hypershift.openshift.io.example.test/a": "1", "unmanaged": "1" });
    let template = json!({ "apiGroup": "example.test", "kind": "Metal", "name": "m" });
    let machine = json!({
        "apiVersion": MACHINE.api_version(),
        "kind": MACHINE.name,
        "metadata": { "name": "m", "labels": labels, "annotations": annotations },
        "spec": { "clusterName": "c", "bootstrap": {}, "infrastructureRef": template },
    });
    pair.hosted.create(MACHINE, &machine);
    pair.put_config_map(
        "nodepool-p",
        "settings.json",
        r#"{"labels":{"from-settings":"1"}}"#,
    );
    pair.add_node("worker", &json!({}));
    pair.add_node(
        "pretender",
        &json!({ "metadata": { "annotations": { "cluster.x-k8s.io/machine": "m" } } }),
    );
    let pretender = pair.get(NODE, "pretender");
    let operator = pair.start("node");

    pair.hosted
        .patch_status(MACHINE, "m", &json!({ "nodeRef": { "name": "worker" } }));
    let node = pair.expect(NODE, "worker", |node| {
        node.label("example.test/a") == Some("1")
    });
    assert_eq!(
        (node.label(POOL), node.label("unmanaged"), taints(&node)),
        (Some("p"), None, vec!["x=1".into()])
    );
    let annotate = |text| {
        pair.hosted.patch(
            MACHINE,
            "m",
            &json!({ "metadata": { "annotations": { TAINTS: text } } }),
        )
    };
    annotate("[");
    pair.hosted.expect_condition(
        CONFIGURED,
        "False/ReconciliationError",
        "Machine m: invalid annotation",
    );
    annotate("null");
    let node = pair.expect(NODE, "worker", |node| taints(node).is_empty());
    assert_eq!(node.label("from-settings"), None);
    pair.pass(&operator, "node");
    assert_eq!(pair.get(NODE, "pretender"), pretender);
}

#[test]
fn a_node_in_the_service_or_pod_network_is_reported() {
    let pair = Pair::new();
    let add = |name, address| {
        let addresses = json!([{ "type": "Hostname", "address": name }, { "type": "InternalIP", "address": address }]);
        pair.add_node(name, &json!({ "status": { "addresses": addresses } }));
    };
    let expect = |state, message| {
        pair.hosted
            .expect_condition("NodeAddressesValid", state, message);
    };
    add("apart", "192.0.2.1");
    let _operator = pair.start("node");
    expect("True/AsExpected", "");
    add("a", "10.133.0.5");
    expect(
        "False/InPodNetwork",
        "Node a has 10.133.0.5, in the pod network 10.132.0.0/14",
    );
    add("b", "127.80.0.5");
    add("c", "127.80.0.6");
    expect("False/InServiceNetwork", "(and 1 more) has 127.80.0.");
    pair.guest
        .send(Method::DELETE, &path(NODE, ""), &Value::Null)
        .unwrap();
    expect("True/AsExpected", "");
}
