use hostplane_engine::kinds::{DAEMON_SET, SECRET};
use hostplane_engine::object::{self, Fields};
use serde_json::{Value, json};

use super::OpenShift;
use crate::guest_config::CONFIGURED;

const ENTRY: &str = ".dockerconfigjson";
const ADDITIONAL: &str = "kube-system/additional-pull-secret";
const MERGED: &str = "kube-system/global-pull-secret";

fn auths(secret: &Value) -> Value {
    serde_json::from_slice::<Value>(&object::data(SECRET, secret)[ENTRY]).unwrap()["auths"].take()
}

#[test]
fn added_credentials_go_under_the_clusters_and_a_slip_loses_none() {
    let cluster = OpenShift::new(json!({}));
    let operator = cluster.start("AWS", "hcpstatus");
    let template_with = |volumes| {
        let has = |set: &Value| set["spec"]["template"]["spec"]["volumes"].items().len() == volumes;
        cluster.expect(DAEMON_SET, "kube-system/global-pull-secret-syncer", has)["spec"]["template"]
            .take()
    };
    let plain = template_with(3);
    let own = auths(
        &cluster
            .get(SECRET, "kube-system/original-pull-secret")
            .unwrap(),
    );
    assert_eq!(own, json!({ "a.test": { "auth": "b3duOjE=" } }));

    let added =
        json!({ "auths": { "a.test": { "auth": "theirs" }, "b.test": { "auth": "theirs" } } });
    cluster.add(
        SECRET,
        ADDITIONAL,
        json!({ "stringData": { ENTRY: added.to_string() } }),
    );
    assert_ne!(template_with(4)["metadata"], plain["metadata"]);
    let merged = auths(&cluster.get(SECRET, MERGED).unwrap());
    assert_eq!(
        merged,
        json!({ "a.test": own["a.test"], "b.test": { "auth": "theirs" } })
    );
    cluster.assert_settled(&operator, "globalps", DAEMON_SET);

    cluster.patch(
        SECRET,
        ADDITIONAL,
        json!({ "stringData": { ENTRY: r#"{"auths":"hunter2"}"# } }),
    );
    cluster
        .0
        .hosted
        .expect_condition(CONFIGURED, "False/ReconciliationError", ADDITIONAL);
    assert!(
        !cluster
            .0
            .hosted
            .control_plane()
            .to_string()
            .contains("hunter2")
    );
    cluster.0.hosted.put_secret(
        "pull-secret",
        &[(ENTRY, br#"{"auths":{"a.test":{"auth":"next"}}}"#)],
    );
    let rotated = cluster.expect(SECRET, MERGED, |secret| {
        auths(secret)["a.test"]["auth"] == "next"
    });
    assert_eq!(auths(&rotated)["b.test"], merged["b.test"]);

    cluster.delete(SECRET, ADDITIONAL);
    cluster.expect_gone(SECRET, MERGED);
    assert_eq!(template_with(3)["spec"], plain["spec"]);
}
