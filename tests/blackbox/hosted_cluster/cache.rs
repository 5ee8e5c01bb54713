//! What the operator holds of a management cluster, and how it acts before it has all of that.

use base64::prelude::{BASE64_STANDARD, Engine};
use hostplane_engine::kinds::{CLUSTER_ROLE, DEPLOYMENT, HOSTED_CLUSTER, ROLE, ROLE_BINDING};
use rustix::process::Signal;
use serde_json::json;

use super::{expect_settled, passes};
use crate::support::fleet::Fleet;
use crate::support::hosted::unique;
use crate::support::operator::Operator;
use crate::support::wait_until;

/// The operator looks for Secrets of such names that a NodePool has left behind.
const LIKE_OURS: &str = "token-of-another";

/// Returns once `meanwhile` has run and the API server has a new template.
fn edit(fleet: &Fleet, profile: &str, meanwhile: impl FnOnce()) {
    let inside = fleet.inside("demo");
    let generation =
        || inside.expect(DEPLOYMENT, "kube-apiserver")["metadata"]["generation"].take();
    let (before, audit) = (
        generation(),
        json!({ "apiServer": { "audit": { "profile": profile } } }),
    );
    fleet.patch(
        HOSTED_CLUSTER,
        "demo",
        &json!({ "spec": { "configuration": audit } }),
    );
    meanwhile();
    wait_until("the edit to reach the Deployment", || {
        generation() != before
    });
}

#[test]
fn a_secret_reaches_the_operator_only_once_a_cluster_names_it() {
    let fleet = Fleet::new();
    let put = |name| {
        let content = format!("{name} of test {}", unique());
        fleet.put_secret(name, &[("id_rsa.pub", content.as_bytes())]);
        content
    };
    let earlier = put(LIKE_OURS);
    let operator = fleet.start_operator();
    let later = put("later");
    fleet.create_cluster("demo", &json!({}));
    fleet.roll_out("demo");
    expect_settled(&fleet, &operator, "demo");
    let holds = |content| {
        operator
            .process
            .count_in_memory(&BASE64_STANDARD.encode(content))
            > 0
    };
    assert!(!holds(&earlier) && !holds(&later));

    let inside = fleet.inside("demo");
    let is_copied = |content: &str| {
        let copy = inside.get(hostplane_engine::kinds::SECRET, "ssh-key");
        copy.is_some_and(|copy| copy["data"]["id_rsa.pub"] == BASE64_STANDARD.encode(content))
    };
    fleet.patch(
        HOSTED_CLUSTER,
        "demo",
        &json!({ "spec": { "sshKey": { "name": LIKE_OURS } } }),
    );
    wait_until("the copy", || is_copied(&earlier));
    let changed = put(LIKE_OURS);
    wait_until("the change to be copied", || is_copied(&changed));
    assert!(!holds(&later));
}

#[test]
fn an_edit_does_not_wait_for_the_lists_of_the_whole_fleet() {
    let fleet = Fleet::new();
    let mut operator = fleet.start_operator();
    fleet.create_cluster("demo", &json!({}));
    fleet.roll_out("demo");
    expect_settled(&fleet, &operator, "demo");
    operator.process.end(Signal::TERM);

    // These lists then never come, except for single namespaces.
    let all = fleet.expect(CLUSTER_ROLE, &fleet.namespace)["rules"].take();
    let mut rules = all.clone();
    for rule in rules.as_array_mut().unwrap() {
        let is_bulky = |name: &_| {
            ["secrets", "configmaps", "deployments"]
                .iter()
                .any(|one| name == one)
        };
        let Some(resources) = rule["resources"].as_array_mut() else {
            continue;
        };
        resources.retain(|name| !is_bulky(name));
        resources.push("none".into());
    }
    for place in [&*fleet, &fleet.inside("demo")] {
        let metadata = json!({ "name": "local" });
        place.create(ROLE, &json!({ "metadata": metadata, "rules": all }));
        let role = json!({ "apiGroup": ROLE.group, "kind": ROLE.name, "name": "local" });
        let subjects = json!([{ "kind": "User", "name": fleet.user }]);
        place.create(
            ROLE_BINDING,
            &json!({ "metadata": metadata, "roleRef": role, "subjects": subjects }),
        );
    }
    fleet.patch(CLUSTER_ROLE, &fleet.namespace, &json!({ "rules": rules }));

    let before = fleet.writes().len();
    edit(&fleet, "WriteRequestBodies", || {
        operator = Operator::start(&mut fleet.operator_command())
    });
    edit(&fleet, "AllRequestBodies", || ());
    assert!(!operator.process.output().contains(r#""msg":"started""#));
    // A pass that took what it had not read for missing would make it again.
    let writes = fleet.writes().split_off(before);
    let is_unasked = |write: &&String| write.starts_with("create") || write.contains("/secrets");
    assert_eq!(writes.iter().find(is_unasked), None);

    fleet.patch(CLUSTER_ROLE, &fleet.namespace, &json!({ "rules": all }));
    let operator = operator.started();
    fleet.roll_out("demo");
    expect_settled(&fleet, &operator, "demo");
}

#[test]
fn a_standby_makes_no_pass_until_the_leader_stops() {
    let fleet = Fleet::new();
    let mut leader = fleet.start_operator();
    let standby = Operator::start(fleet.operator_command().env("POD_NAME", "standby"));
    standby.process.wait_for_output("waiting for the lease");
    fleet.create_cluster("demo", &json!({}));
    fleet.roll_out("demo");
    passes(&fleet, &leader, "demo");
    assert_eq!(standby.metric("controller_runtime_reconcile_total"), 0);

    leader.process.end(Signal::TERM);
    edit(&fleet, "WriteRequestBodies", || ());
}
