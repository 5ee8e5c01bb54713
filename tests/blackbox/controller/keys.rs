//! Keys are made once, and never again.

use std::collections::BTreeMap;

use hostplane_engine::kinds;
use hostplane_engine::object::Fields;
use hostplane_pki::SigningKey;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::hosted::{Hosted, WORKLOADS};
use crate::support::operator::Operator;
use crate::support::server::PLAIN;
use crate::support::{assert_contains, wait_until};

fn secrets(hosted: &Hosted) -> BTreeMap<String, Value> {
    hosted
        .list(kinds::SECRET)
        .into_iter()
        .map(|secret| (secret.name().to_owned(), secret))
        .collect()
}

#[test]
fn a_deleted_key_is_reported_and_not_replaced_until_it_is_restored() {
    let (hosted, operator) = Hosted::available(&json!({}));
    for name in [
        "root-ca",
        "etcd-signer",
        "cluster-signer-ca",
        "sa-signing-key",
        "etcd-encryption-key",
    ] {
        let backup = hosted.expect(kinds::SECRET, name);
        let before = hosted.changes();
        hosted.delete(kinds::SECRET, name);
        hosted.expect_condition(
            "KeysAvailable",
            "False/KeyLost",
            &format!("Secret {name}: it is missing"),
        );
        hosted.expect_warning(&format!(
            "Secret {name}: it is missing; a new one would cut the cluster off"
        ));
        hosted.pass(&operator);
        assert_eq!(hosted.get(kinds::SECRET, name), None);
        assert_eq!(hosted.control_plane()["status"]["ready"], true);

        hosted.create(
            kinds::SECRET,
            &json!({ "metadata": { "name": name }, "data": backup["data"] }),
        );
        hosted.expect_condition("KeysAvailable", "True", "");
        assert_eq!(hosted.changes(), before);
    }
}

#[test]
fn a_damaged_authority_is_reported_and_spreads_nowhere() {
    let (hosted, operator) = Hosted::available(&json!({}));
    let before = hosted.changes();
    hosted.put_secret(
        "root-ca",
        &[(
            "ca.crt",
            hosted.secret_text("etcd-signer", "ca.crt").as_bytes(),
        )],
    );
    hosted.expect_condition(
        "KeysAvailable",
        "False/KeyLost",
        "the private key does not belong to the certificate",
    );
    hosted.pass(&operator);
    assert_eq!(hosted.changes(), before);
}

#[test]
fn the_record_of_keys_survives_the_loss_of_either_the_status_or_the_annotation() {
    let lose_status =
        |hosted: &Hosted| hosted.patch_status(kinds::CONTROL_PLANE, "example", &Value::Null);
    let lose_annotation = |hosted: &Hosted| hosted.annotate("hostplane.dev/keys", None);
    for lose in [lose_status, lose_annotation] {
        let (hosted, mut operator) = Hosted::available(&json!({}));
        operator.process.end(Signal::TERM);
        lose(&hosted);
        hosted.delete(kinds::SECRET, "root-ca");
        hosted.pass(&hosted.start_operator());
        hosted.expect_condition("KeysAvailable", "False/KeyLost", "root-ca");
        assert_eq!(hosted.get(kinds::SECRET, "root-ca"), None);
    }
}

#[test]
fn kill_9_during_creation_leads_to_the_same_result_with_no_key_made_twice() {
    let hosted = Hosted::on(&PLAIN);
    hosted.create_control_plane(&json!({}));
    let mut first_seen = BTreeMap::new();
    let mut counts_at_kill = Vec::new();
    for round in 0..12 {
        let mut operator = Operator::start(&mut hosted.operator_command());
        // Each life is cut off after a few writes, or as soon as it has nothing to write.
        while operator.process.output().matches("created").count() <= round % 3 {
            assert!(operator.process.is_running());
            if operator.process.output().contains(r#""msg":"started""#)
                && operator.metric("controller_runtime_reconcile_total") > 0
            {
                break;
            }
        }
        operator.process.end(Signal::KILL);
        let present = secrets(&hosted);
        counts_at_kill.push(present.len());
        for (name, secret) in present {
            first_seen.entry(name).or_insert(secret);
        }
        for (kind, name) in WORKLOADS {
            hosted.report_ready(kind, name);
        }
    }
    hosted.roll_out(&hosted.start_operator());

    let end = secrets(&hosted);
    assert!(
        counts_at_kill[0] < end.len(),
        "no kill came in the middle: {counts_at_kill:?}"
    );
    for (name, secret) in &first_seen {
        assert!(end[name] == *secret, "{name} was written again");
    }
    let (undisturbed, _operator) = Hosted::available(&json!({}));
    assert!(end.keys().eq(secrets(&undisturbed).keys()));
    for (_, name) in WORKLOADS {
        let pod = |hosted: &Hosted| {
            hosted.pod(name)["spec"]
                .to_string()
                .replace(&hosted.namespace, "")
        };
        assert_eq!(pod(&hosted), pod(&undisturbed));
    }
}

#[test]
fn a_users_key_stays_readable_until_every_secret_is_written_anew() {
    let (hosted, operator) = Hosted::available(&json!({}));
    let keys = || {
        let configuration: Value = serde_json::from_str(
            &hosted.secret_text("kas-secret-encryption-config", "config.yaml"),
        )
        .unwrap();
        configuration["resources"][0]["providers"][0]["aescbc"]["keys"]
            .items()
            .to_vec()
    };
    let choose = |active: &str, backup: Option<&str>| {
        let aescbc = json!({ "activeKey": { "name": active }, "backupKey": backup.map(|name| json!({ "name": name })) });
        hosted.change(
            &json!({ "spec": { "secretEncryption": { "type": "aescbc", "aescbc": aescbc } } }),
        );
    };
    let generated = keys();
    for (name, key) in [("old", &[1; 32][..]), ("new", &[2; 32]), ("short", &[3; 5])] {
        hosted.put_secret(name, &[("key", key)]);
    }
    choose("old", None);
    hosted.roll_out(&operator);
    let with_old = keys();
    assert_eq!(with_old[1..], generated);

    let before = hosted.changes();
    choose("short", Some("old"));
    hosted.expect_condition(
        "ReconciliationSucceeded",
        "False",
        "spec.secretEncryption: Secret short: an AES key has",
    );
    assert_eq!(hosted.changes(), before);

    // Every server reads with it before any writes with it.
    choose("new", Some("old"));
    wait_until("the new key", || keys().len() == 3);
    assert_eq!(keys()[0], with_old[0]);
    choose("new", None);
    hosted.delete(kinds::SECRET, "old");
    hosted.roll_out(&operator);
    assert_eq!(keys()[1..], [generated[0].clone(), with_old[0].clone()]);

    let answer = |version: &str| {
        hosted.patch(
            kinds::CONFIG_MAP,
            "rotated-keys",
            &json!({ "metadata": { "annotations": { "hostplane.dev/rewritten": version } } }),
        );
        hosted.roll_out(&operator);
        keys().len()
    };
    assert_eq!(answer("an earlier question"), 3);
    assert_eq!(
        answer(hosted.expect(kinds::CONFIG_MAP, "rotated-keys")["data"]["retiring"].text()),
        2
    );
    assert_eq!(keys()[1..], generated);
}

#[test]
fn the_users_signing_key_is_used_and_no_key_reaches_a_log_or_an_event() {
    let hosted = Hosted::on(&PLAIN);
    let key = SigningKey::generate().unwrap();
    hosted.put_secret("own-key", &[("key", key.private.as_bytes())]);
    hosted.create_control_plane(
        &json!({ "spec": { "serviceAccountSigningKey": { "name": "own-key" } } }),
    );
    let operator =
        Operator::start(hosted.operator_command().env("HOSTPLANE_LOG", "trace")).started();
    hosted.roll_out(&operator);
    assert_eq!(
        hosted.secret_text("sa-signing-key", "service-account.pub"),
        key.public
    );

    let public = format!(
        "{}{:?}{}",
        operator.process.output(),
        hosted.list(kinds::EVENT),
        hosted.control_plane()
    );
    assert_contains(&public, "Secret sa-signing-key");
    assert!(!public.contains("PRIVATE KEY"));
    for (name, secret) in secrets(&hosted) {
        let mut entries = secret["data"].as_object().into_iter().flatten();
        assert!(
            entries.all(|(_, value)| !public.contains(value.text())),
            "{name} has leaked"
        );
    }
}

#[test]
fn another_lifetime_renews_the_leaves_and_keeps_the_authorities() {
    let (hosted, mut operator) = Hosted::available(&json!({}));
    let before = secrets(&hosted);
    operator.process.end(Signal::TERM);
    let operator =
        Operator::start(hosted.operator_command().env("CERTIFICATE_VALIDITY", "24h")).started();
    wait_until("a renewal", || {
        secrets(&hosted)["etcd-peer-tls"] != before["etcd-peer-tls"]
    });
    hosted.roll_out(&operator);
    let after = secrets(&hosted);
    assert!(after["admin-kubeconfig"] != before["admin-kubeconfig"]);
    assert!(after["root-ca"] == before["root-ca"] && after["etcd-signer"] == before["etcd-signer"]);
}

#[test]
fn a_key_that_the_first_release_gave_an_owner_loses_it() {
    let (hosted, _operator) = Hosted::available(&json!({}));
    let owner = crate::support::controller_reference(kinds::CONTROL_PLANE, &hosted.control_plane());
    let before = hosted.patch(
        kinds::SECRET,
        "root-ca",
        &json!({ "metadata": { "ownerReferences": [owner] } }),
    );
    let key = || hosted.expect(kinds::SECRET, "root-ca");
    wait_until("the owner to go", || {
        key()["metadata"]["ownerReferences"].is_null()
    });
    assert!(key()["data"] == before["data"]);
}

#[test]
fn a_cluster_whose_volumes_are_gone_does_not_start_again_empty() {
    let (hosted, _operator) = Hosted::available(&json!({}));
    hosted.delete(kinds::STATEFUL_SET, "etcd");
    hosted.expect_condition(
        "ValidHostedControlPlaneConfiguration",
        "False",
        "spec.etcd.managed: the cluster has had data",
    );
    assert_eq!(hosted.get(kinds::STATEFUL_SET, "etcd"), None);
    hosted.create_claim("data-etcd-0");
    hosted.expect(kinds::STATEFUL_SET, "etcd");
}
