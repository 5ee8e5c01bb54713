use std::collections::BTreeSet;

use hostplane_api::hosted_cluster::{CLUSTER, SCOPE};
use hostplane_reconcile::kinds::{self, CONTROL_PLANE, HOSTED_CLUSTER, SECRET};
use hostplane_reconcile::object::Fields;
use serde_json::{Value, json};

use super::{expect_gone, expect_refusal, namespace_path, passes};
use crate::support::fleet::Fleet;
use crate::support::hosted::{Hosted, WORKLOADS};
use crate::support::operator::Operator;
use crate::support::server::WITH_ADD_ONS;

#[test]
fn a_namespace_belongs_to_one_cluster() {
    let fleet = Fleet::new();
    let _operator = fleet.start_operator();
    fleet.create_cluster("a-b", &json!({}));
    fleet.roll_out("a-b");
    let inside = fleet.inside("a-b");
    let control_plane = inside.expect(CONTROL_PLANE, "a-b");

    fleet.create_cluster("a.b", &json!({}));
    expect_refusal(&fleet, "a.b", &format!("belongs to HostedCluster {}/a-b", fleet.namespace));
    assert_eq!(fleet.get(SECRET, "a.b-admin-kubeconfig"), None);
    let foreign = fleet.inside("system").namespace;
    fleet.api.create(&namespace_path(""), &json!({ "metadata": { "name": foreign } }));
    fleet.create_cluster("system", &json!({}));
    expect_refusal(&fleet, "system", "exists already");
    let long = "x".repeat(60);
    fleet.create_cluster(&long, &json!({}));
    expect_refusal(&fleet, &long, "longer than 63");

    for name in ["a.b", "system", &long] {
        fleet.delete_cluster(name);
        expect_gone(&fleet, HOSTED_CLUSTER, name);
    }
    for namespace in [&inside.namespace, &foreign] {
        assert!(!fleet.api.get(&namespace_path(namespace)).unwrap().is_being_deleted());
    }
    assert_eq!(inside.list(CONTROL_PLANE).iter().map(Fields::uid).collect::<Vec<_>>(), [control_plane.uid()]);
}

#[test]
fn a_reference_reaches_no_other_namespace_and_overwrites_no_key() {
    let (fleet, neighbour) = (Fleet::new(), Fleet::new());
    let _operator = fleet.start_operator();
    neighbour.put_secret("theirs", &[("webhook-kubeconfig", b"secret")]);
    fleet.create_cluster("a", &json!({}));
    fleet.roll_out("a");
    let inside = fleet.inside("a");
    let authority = inside.secret_text("root-ca", "ca.key");
    inside.put_secret("bystander", &[("a", b"b")]);
    for name in ["root-ca", "bystander"] {
        fleet.put_secret(name, &[("webhook-kubeconfig", b"{}"), ("ca.key", b"mine")]);
    }
    let path = format!("../../{}/secrets/theirs", neighbour.namespace);
    let cases = [
        ("theirs", "Secret theirs does not exist"),
        (&path, "is not a name"),
        ("root-ca", "has a Secret root-ca of its own"),
        ("bystander", "has a Secret bystander of its own"),
    ];
    for (name, complaint) in cases {
        fleet.patch(HOSTED_CLUSTER, "a", &json!({ "spec": { "auditWebhook": { "name": name } } }));
        expect_refusal(&fleet, "a", complaint);
    }
    assert_eq!(inside.secret_text("root-ca", "ca.key"), authority);
    assert_eq!(inside.get(SECRET, "theirs"), None);

    // Nor does the kubeconfig's copy replace a Secret of the user's.
    fleet.put_secret("b-admin-kubeconfig", &[("kubeconfig", b"precious")]);
    fleet.create_cluster("b", &json!({}));
    fleet.expect_condition_of(
        HOSTED_CLUSTER,
        "b",
        "ReconciliationSucceeded",
        "False",
        "is not this cluster's",
    );
    assert_eq!(fleet.secret_text("b-admin-kubeconfig", "kubeconfig"), "precious");
}

#[test]
fn only_the_chosen_scope_controllers_and_control_planes_are_taken() {
    let (fleet, bare) = (Fleet::new(), Hosted::on(&WITH_ADD_ONS));
    let claims = json!({ SCOPE: fleet.namespace, CLUSTER: format!("{}/mine", fleet.namespace) });
    bare.create_control_plane(&json!({ "metadata": { "annotations": claims } }));
    let others = [("elsewhere", json!("another")), ("unscoped", Value::Null)].map(|(name, scope)| {
        fleet.create_cluster(name, &json!({ "metadata": { "annotations": { SCOPE: scope } } }))
    });
    let start =
        |controller| Operator::start(fleet.operator_command().args(["--controllers", controller])).started();
    let first = start("hostedcluster");
    fleet.create_cluster("mine", &json!({}));
    let inside = fleet.inside("mine");
    inside.expect(CONTROL_PLANE, "mine");
    passes(&fleet, &first, "mine");
    assert_eq!(inside.get(SECRET, "root-ca"), None);

    let _second = start("hostedcontrolplane");
    fleet.roll_out("mine");
    for other in others {
        assert_eq!(fleet.expect(HOSTED_CLUSTER, other.name()), other);
    }
    assert!(bare.control_plane()["metadata"]["finalizers"].is_null());
}

/// No network plug-in here enforces policies, so this reads them as one would.
#[test]
fn only_the_published_ports_are_open_to_other_namespaces() {
    let fleet = Fleet::new();
    let _operator = fleet.start_operator();
    fleet.create_cluster("a", &json!({ "spec": { "networking": { "apiServer": { "port": 7443 } } } }));
    fleet.roll_out("a");
    let inside = fleet.inside("a");
    let policies = inside.list(kinds::NETWORK_POLICY);
    let mut open = BTreeSet::new();
    for (_, workload) in WORKLOADS {
        let pod = inside.pod(workload);
        let selects = |policy: &&Value| {
            let mut wanted = policy["spec"]["podSelector"]["matchLabels"].as_object().into_iter().flatten();
            wanted.all(|(key, value)| pod["metadata"]["labels"][key] == *value)
        };
        let rules: Vec<_> =
            policies.iter().filter(selects).flat_map(|policy| policy["spec"]["ingress"].items()).collect();
        assert!(rules.iter().any(|rule| rule["from"] == json!([{ "podSelector": {} }])), "{workload}");
        for port in pod["spec"]["containers"].items().iter().flat_map(|container| container["ports"].items())
        {
            let has_port = |rule: &Value| {
                rule["ports"].is_null()
                    || rule["ports"].items().iter().any(|open| open["port"] == port["containerPort"])
            };
            if rules.iter().any(|rule| rule["from"].is_null() && has_port(rule)) {
                open.insert(format!("{workload}:{}", port["containerPort"]));
            }
        }
    }
    assert_eq!(Vec::from_iter(open), ["ignition-server:9090", "kube-apiserver:7443", "kube-apiserver:8091"]);
}
