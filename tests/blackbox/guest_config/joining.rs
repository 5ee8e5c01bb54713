//! What the holder of a pool's user data can become.

use hostplane_engine::kinds::{NODE, SIGNING_REQUEST};
use hostplane_engine::object::Fields;
use http::Method;
use rcgen::{CertificateParams, DistinguishedName, DnType};
use serde_json::{Value, json};

use super::nodes::{POOL, PROVEN};
use super::{CONFIGURED, GUEST, Pair, grant, path, serving};
use crate::support::api::Api;
use crate::support::assert_contains;

#[test]
fn a_credential_gets_no_live_nodes_name_and_no_other_pools_labels_and_can_be_revoked() {
    let pair = Pair::new();
    pair.put_settings(&json!({}));
    for pool in ["plain", "gold"] {
        pair.put_config_map(
            &format!("nodepool-{pool}"),
            "settings.json",
            &json!({ "labels": { "tier": pool } }).to_string(),
        );
    }
    let ask = |user: &str, node: &str| {
        grant(&pair.guest, user, "system:node-bootstrapper");
        let mut params = CertificateParams::default();
        params.distinguished_name = DistinguishedName::new();
        params
            .distinguished_name
            .push(DnType::OrganizationName, "system:nodes");
        params
            .distinguished_name
            .push(DnType::CommonName, format!("system:node:{node}"));
        let spec = json!({ "signerName": "kubernetes.io/kube-apiserver-client-kubelet", "usages": ["digital signature", "client auth"] });
        serving::send(
            &Api::new(&GUEST.kubeconfig(user, "system:bootstrappers")),
            &params,
            &spec,
        )
    };
    let decision = |name: String| {
        let object = pair.expect(SIGNING_REQUEST, &name, |object| {
            !object["status"]["conditions"].is_null()
        });
        let condition = &object["status"]["conditions"][0];
        format!(
            "{}: {}",
            condition["type"].text(),
            condition["message"].text()
        )
    };
    let ready =
        |status| json!({ "status": { "conditions": [{ "type": "Ready", "status": status }] } });
    let claims_gold = json!({ "metadata": { "labels": { POOL: "gold" } } });
    let is_plain = |node: &Value| {
        [POOL, PROVEN, "tier"]
            .iter()
            .all(|key| node.label(key) == Some("plain"))
    };
    let (plain, gold) = (
        "system:bootstrap:node:0:plain",
        "system:bootstrap:node:0:gold",
    );
    let operator = pair.start("kubelet-serving,node");

    assert_contains(decision(ask(plain, "joiner")), "Approved");
    for _registers_again in 0..2 {
        let _ = pair
            .guest
            .send(Method::DELETE, &path(NODE, "joiner"), &Value::Null);
        pair.add_node("joiner", &claims_gold);
        pair.expect(NODE, "joiner", is_plain);
    }
    pair.guest.patch(&path(NODE, "joiner"), &claims_gold);
    pair.expect(NODE, "joiner", is_plain);

    pair.guest
        .patch(&path(NODE, "joiner/status"), &ready("True"));
    let again = ask(plain, "joiner");
    pair.pass(&operator, "kubelet-serving");
    assert_eq!(
        pair.get(SIGNING_REQUEST, &again).unwrap()["status"],
        json!({})
    );
    pair.guest
        .patch(&path(NODE, "joiner/status"), &ready("Unknown"));
    assert_contains(decision(again), "Approved");
    assert_contains(
        decision(ask(gold, "joiner")),
        "Denied: Node joiner belongs to pool plain",
    );

    // The guest's administrator still can: with a token of their own, or by the label.
    assert_contains(
        decision(ask("system:bootstrap:abcdef", "by-token")),
        "Approved",
    );
    pair.add_node("by-token", &claims_gold);
    pair.expect(NODE, "by-token", |node| node.label("tier") == Some("gold"));
    pair.add_node("unproven", &claims_gold);
    pair.hosted.expect_condition(
        CONFIGURED,
        "False",
        "nothing shows that Node unproven is of pool gold",
    );
    pair.guest.patch(
        &path(NODE, "unproven"),
        &json!({ "metadata": { "labels": { PROVEN: "plain" } } }),
    );
    pair.expect(NODE, "unproven", is_plain);

    pair.put_settings(&json!({ "joinGeneration": 7 }));
    assert_contains(
        decision(ask("system:bootstrap:node:7:plain", "new")),
        "Approved",
    );
    for revoked in [plain, "system:bootstrap:node"] {
        assert_contains(
            decision(ask(revoked, "late")),
            "Denied: the credential is revoked",
        );
    }
}
