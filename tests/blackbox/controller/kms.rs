//! The order in which Secrets move to a KMS plug-in and back. `make chaos` has real API servers follow it.

use hostplane_api::upkeep::{ENCRYPTION_CONFIG, rotated};
use hostplane_control_plane::annotations::kms::KMS_PLUGINS;
use hostplane_engine::kinds::CONFIG_MAP;
use hostplane_engine::object::Fields;
use serde_json::{Value, json};

use crate::support::hosted::Hosted;
use crate::support::{assert_contains, wait_until};

#[test]
fn a_plugin_encrypts_once_every_server_has_it_and_stays_while_a_secret_may_need_it() {
    let (hosted, operator) = Hosted::available(&json!({}));
    let providers = || {
        let file: Value =
            serde_json::from_str(&hosted.secret_text(ENCRYPTION_CONFIG, "config.yaml")).unwrap();
        let all = file["resources"][0]["providers"].items().iter();
        let kinds = all.flat_map(|provider| provider.as_object().unwrap().keys().cloned());
        Vec::from_iter(kinds).join(" ")
    };
    let name = |more: &str| {
        let plugin = format!(
            "- name: vault\n  image: a.test/kms:1\n  socket: /s/kms.sock\n  secret: token\n  secretEnv: [token]\n{more}"
        );
        hosted.annotate(KMS_PLUGINS, Some(&plugin));
    };
    let told = |entry: &str| hosted.expect(CONFIG_MAP, rotated::CONFIG_MAP)["data"][entry].take();
    let rewrite = || {
        let answer = json!({ "metadata": { "annotations": { rotated::REWRITTEN: told(rotated::RETIRING) } } });
        hosted.patch(CONFIG_MAP, rotated::CONFIG_MAP, &answer);
        hosted.roll_out(&operator);
    };
    let valid = "ValidHostedControlPlaneConfiguration";
    let first = hosted.pod("kube-apiserver");

    name("");
    hosted.expect_condition(valid, "False", "Secret token does not exist");
    hosted.put_secret("token", &[("token", b"a")]);
    wait_until("the plug-in", || providers() == "aescbc identity kms");
    hosted.pass(&operator);
    assert_eq!(providers(), "aescbc identity kms");
    let pod = hosted.pod("kube-apiserver")["spec"].take();
    let has_token = |container: &&Value| container.to_string().contains("secrets/token");
    let readers = pod["containers"].items().iter().filter(has_token);
    assert_eq!(
        Vec::from_iter(readers.map(|one| one["name"].text())),
        ["kms-vault"]
    );
    assert_contains(pod.to_string(), r#""secretKeyRef":{"#);
    // One that has never encrypted, such as a mistyped one, may go at once.
    hosted.annotate(KMS_PLUGINS, None);
    wait_until("the first pod", || hosted.pod("kube-apiserver") == first);

    name("");
    hosted.roll_out(&operator);
    assert_eq!(providers(), "kms aescbc identity");
    assert_contains(told(rotated::ENCRYPTION_KEY).text(), "plug-in vault");
    rewrite();
    assert_eq!(providers(), "kms identity aescbc");

    name("  decryptOnly: true");
    hosted.roll_out(&operator);
    assert_eq!(providers(), "aescbc kms identity");
    assert_eq!(told(rotated::ENCRYPTION_KEY), "etcd-encryption-key");
    hosted.annotate(KMS_PLUGINS, None);
    hosted.expect_condition(valid, "False", "still encrypted by the plug-in vault");
    name("  decryptOnly: true");
    hosted.expect_condition(valid, "True", "");
    rewrite();
    hosted.annotate(KMS_PLUGINS, None);
    wait_until("the first pod", || hosted.pod("kube-apiserver") == first);
}
