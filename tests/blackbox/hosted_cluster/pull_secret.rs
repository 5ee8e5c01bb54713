//! The operator's own pull secret.

use hostplane_engine::kinds::{HOSTED_CLUSTER, SECRET};
use serde_json::json;

use super::{expect_gone, expect_refusal};
use crate::support::fleet::Fleet;
use crate::support::hosted::WORKLOADS;
use crate::support::operator::Operator;
use crate::support::wait_until;

const COPY: &str = "hostplane-pull-secret";
const ENTRY: &str = ".dockerconfigjson";

#[test]
fn every_pod_gets_the_operators_pull_secret_and_no_owner_does() {
    let fleet = Fleet::new();
    let inside = fleet.inside("a");
    let operator = Operator::start(fleet.operator_command().arg("--pull-secret=ours")).started();
    fleet.create_cluster("a", &json!({}));
    fleet.expect_condition_of(
        HOSTED_CLUSTER,
        "a",
        "ReconciliationSucceeded",
        "False",
        "no Secret ours",
    );
    for login in [r#"{"auths":{"a":{}}}"#, r#"{"auths":{"b":{}}}"#] {
        fleet.put_secret("ours", &[(ENTRY, login.as_bytes())]);
        wait_until("the copy", || inside.secret_text(COPY, ENTRY) == login);
    }
    assert_eq!(
        inside.expect(SECRET, COPY)["type"],
        "kubernetes.io/dockerconfigjson"
    );
    fleet.roll_out("a");
    for (_, workload) in WORKLOADS {
        let names = json!([{ "name": "pull-secret" }, { "name": COPY }]);
        assert_eq!(inside.pod(workload)["spec"]["imagePullSecrets"], names);
    }
    // Workers get this one.
    assert_eq!(inside.secret_text("pull-secret", ENTRY), r#"{"auths":{}}"#);

    let files = |value: Option<String>| {
        let annotations = json!({ "hostplane.dev/kube-apiserver-files": value });
        fleet.patch(
            HOSTED_CLUSTER,
            "a",
            &json!({ "metadata": { "annotations": annotations } }),
        );
    };
    fleet.put_secret(COPY, &[(ENTRY, br#"{"auths":{"b":{}}}"#)]);
    files(Some(format!("secret/{COPY}")));
    expect_refusal(&fleet, "a", "give yours another name");
    files(None);

    drop(operator);
    let _operator = fleet.start_operator();
    expect_gone(&inside, SECRET, COPY);
}
