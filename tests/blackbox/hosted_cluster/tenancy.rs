use hostplane_api::hosted_cluster::{CLUSTER, SCOPE};
use hostplane_engine::kinds::{self, CONTROL_PLANE, HOSTED_CLUSTER, SECRET};
use hostplane_engine::object::Fields;
use serde_json::{Value, json};

use super::{expect_gone, expect_refusal, namespace_path, passes};
use crate::support::fleet::Fleet;
use crate::support::hosted::Hosted;
use crate::support::operator::Operator;
use crate::support::process::tool;
use crate::support::server::{PLAIN, WITH_ADD_ONS, with_our_crds};
use crate::support::wait_until;

#[test]
fn a_namespace_belongs_to_one_cluster() {
    let fleet = Fleet::new();
    let _operator = fleet.start_operator();
    fleet.create_cluster("a-b", &json!({}));
    fleet.roll_out("a-b");
    let inside = fleet.inside("a-b");
    let control_plane = inside.expect(CONTROL_PLANE, "a-b");

    fleet.create_cluster("a.b", &json!({}));
    expect_refusal(
        &fleet,
        "a.b",
        &format!("belongs to HostedCluster {}/a-b", fleet.namespace),
    );
    assert_eq!(fleet.get(SECRET, "a.b-admin-kubeconfig"), None);
    let foreign = fleet.inside("system").namespace;
    fleet.api.create(
        &namespace_path(""),
        &json!({ "metadata": { "name": foreign } }),
    );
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
        assert!(
            !fleet
                .api
                .get(&namespace_path(namespace))
                .unwrap()
                .is_being_deleted()
        );
    }
    assert_eq!(
        inside
            .list(CONTROL_PLANE)
            .iter()
            .map(Fields::uid)
            .collect::<Vec<_>>(),
        [control_plane.uid()]
    );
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
        fleet.patch(
            HOSTED_CLUSTER,
            "a",
            &json!({ "spec": { "auditWebhook": { "name": name } } }),
        );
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
    assert_eq!(
        fleet.secret_text("b-admin-kubeconfig", "kubeconfig"),
        "precious"
    );
}

#[test]
fn only_the_chosen_scope_controllers_and_control_planes_are_taken() {
    let (fleet, bare) = (Fleet::new(), Hosted::on(&WITH_ADD_ONS));
    let claims = json!({ SCOPE: fleet.namespace, CLUSTER: format!("{}/mine", fleet.namespace) });
    bare.create_control_plane(&json!({ "metadata": { "annotations": claims } }));
    let others =
        [("elsewhere", json!("another")), ("unscoped", Value::Null)].map(|(name, scope)| {
            fleet.create_cluster(
                name,
                &json!({ "metadata": { "annotations": { SCOPE: scope } } }),
            )
        });
    let start = |controller| {
        Operator::start(fleet.operator_command().args(["--controllers", controller])).started()
    };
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

#[test]
fn the_first_claim_to_a_host_name_wins_until_it_is_given_up() {
    let fleet = Fleet::new();
    let _operator = fleet.start_operator();
    let host = format!("api.{}.example.test", fleet.namespace);
    let named = |host: Option<&str>| json!({ "spec": { "kubeAPIServerDNSName": host } });
    fleet.create_cluster("older", &json!({}));
    fleet.inside("older").expect(CONTROL_PLANE, "older");
    fleet.create_cluster("holder", &named(Some(&host)));
    fleet.inside("holder").expect(CONTROL_PLANE, "holder");
    fleet.patch(HOSTED_CLUSTER, "older", &named(Some(&host)));
    expect_refusal(
        &fleet,
        "older",
        &format!("spec.kubeAPIServerDNSName: {host} belongs to cluster holder"),
    );

    fleet.patch(HOSTED_CLUSTER, "holder", &named(None));
    let has_it = || {
        fleet.inside("older").expect(CONTROL_PLANE, "older")["spec"]["kubeAPIServerDNSName"] == host
    };
    wait_until("the name to pass on", has_it);
}

#[test]
fn where_admission_is_bypassed_no_cluster_starts_inside_a_control_planes_namespace() {
    let fleet = Fleet::on(&PLAIN);
    let _operator = fleet.start_operator();
    let mut nested = fleet.create_cluster("outer", &json!({}));
    let inside = fleet.inside("outer");
    inside.expect(CONTROL_PLANE, "outer");
    nested["metadata"] = json!({ "name": "nested", "annotations": { SCOPE: fleet.namespace } });
    inside.create(HOSTED_CLUSTER, &nested);
    inside.expect_condition_of(
        HOSTED_CLUSTER,
        "nested",
        "ValidConfiguration",
        "False",
        "metadata.namespace: it belongs to",
    );
    assert_eq!(
        fleet
            .api
            .get(&namespace_path(&format!("{}-nested", inside.namespace))),
        None
    );
}

#[test]
fn an_object_that_nests_too_deeply_is_named_and_holds_up_no_cluster() {
    let fleet = Fleet::new();
    let fields = (0..200).fold(json!({}), |inner, _| json!({ "f:a": inner }));
    let entry = json!({ "manager": "m", "operation": "Update", "apiVersion": "v1", "fieldsType": "FieldsV1", "fieldsV1": fields });
    // Of the first kind the operator lists only the metadata.
    let both = [kinds::CONFIG_MAP, kinds::SERVICE_ACCOUNT];
    for kind in both {
        fleet.create(kind, &json!({ "metadata": { "name": "deep" } }));
        fleet.patch(
            kind,
            "deep",
            &json!({ "metadata": { "managedFields": [entry] } }),
        );
    }
    let operator = fleet.start_operator();
    fleet.create_cluster("a", &json!({}));
    fleet.inside("a").expect(CONTROL_PLANE, "a");
    let is_named =
        |line: &str| line.contains("nested too deeply") && line.contains(r#""name":"deep""#);
    assert!(operator.process.output().lines().any(is_named));
    both.into_iter().for_each(|kind| fleet.delete(kind, "deep"));
}

#[test]
fn an_operator_that_cannot_list_a_kind_is_not_ready() {
    let fleet = Fleet::new();
    let mut rules = fleet.expect(kinds::CLUSTER_ROLE, &fleet.namespace)["rules"]
        .items()
        .to_vec();
    let all = json!({ "rules": rules });
    rules.retain(|rule| rule["resources"] != json!(["cronjobs"]));
    fleet.patch(
        kinds::CLUSTER_ROLE,
        &fleet.namespace,
        &json!({ "rules": rules }),
    );
    let operator = Operator::start(&mut fleet.operator_command());
    let is_ready = || {
        let url = format!("http://127.0.0.1:{}/readyz", operator.health_port);
        tool("curl")
            .args(["-fsS", "--noproxy", "*", &url])
            .output()
            .unwrap()
            .status
            .success()
    };
    operator.process.wait_for_output("cannot watch");
    assert!(!is_ready());
    fleet.patch(kinds::CLUSTER_ROLE, &fleet.namespace, &all);
    wait_until("readiness", is_ready);
}

#[test]
fn an_audit_webhook_runs_a_program_only_by_an_administrators_leave() {
    let fleet = Fleet::new();
    let _operator = fleet.start_operator();
    fleet.put_secret(
        "audit",
        &[(
            "webhook-kubeconfig",
            b"users: [{user: {exec: {command: sh}}}]",
        )],
    );
    fleet.create_cluster(
        "a",
        &json!({ "spec": { "auditWebhook": { "name": "audit" } } }),
    );
    expect_refusal(&fleet, "a", "has a user with \"exec\"");
    fleet.patch(
        HOSTED_CLUSTER,
        "a",
        &json!({ "metadata": { "annotations": { "hostplane.dev/trusted-secrets": "true" } } }),
    );
    fleet.roll_out("a");
    let containers = &fleet.inside("a").pod("kube-apiserver")["spec"]["containers"];
    assert!(
        containers[2]["args"]
            .items()
            .contains(&"--direct-servers-in=/etc/hostplane/secrets/audit".into())
    );
}

#[test]
fn each_agent_is_labelled_with_its_own_namespace() {
    const LABEL: &str = "hostplane.dev/agent-namespace";
    let fleet = Fleet::on(with_our_crds());
    let _operator = fleet.start_operator();
    let metadata = json!({ "name": "a", "labels": { LABEL: "another" } });
    let spec = json!({ "approved": true, "role": "" });
    fleet.create(kinds::AGENT, &json!({ "apiVersion": kinds::AGENT.api_version(), "kind": "Agent", "metadata": metadata, "spec": spec }));
    wait_until("the label", || {
        fleet.expect(kinds::AGENT, "a").label(LABEL) == Some(&fleet.namespace)
    });
}
