//! The Secrets of a running cluster move to a KMS plug-in, and back.

pub mod plugin;

use hostplane_control_plane::annotations::kms::KMS_PLUGINS;
use hostplane_control_plane::recipes::encryption::Listing;
use hostplane_engine::kinds;
use hostplane_engine::object::{self, Fields};
use serde_json::{Value, json};

use crate::chaos::{Patient, Toll, faults, upkeep};
use crate::support::{assert_contains, error_of, stdout_of};

/// As the first argument, it makes this program the plug-in.
pub const PLUGIN: &str = "--be-kms-plugin";
const SOCKET: &str = "/var/run/test/plugin.sock";
const BY_PLUGIN: &str = "k8s:enc:kms:v2:vault:";
const BY_KEY: &str = "k8s:enc:aescbc:v1:";

/// `changes` are merged into the plug-in's description. With null, the annotation goes.
fn name_plugin(patient: &Patient, changes: &Value) {
    let program = std::env::current_exe().unwrap();
    let mut plugin = json!({
        "name": "vault",
        "image": hostplane_local::add_program(&patient.local.dir, "kms", &program).unwrap(),
        "args": [PLUGIN, SOCKET, "/etc/hostplane/secrets/vault/key"],
        "socket": SOCKET,
        "secret": "vault",
    });
    crate::support::hosted::merge(&mut plugin, changes);
    let secret = json!({ "apiVersion": "v1", "kind": "Secret", "metadata": { "name": "vault" }, "stringData": { "key": "the root key" } });
    patient.clusters.apply(&secret);
    patient.annotate(&match changes {
        Value::Null => format!("{KMS_PLUGINS}-"),
        _ => format!("{KMS_PLUGINS}=[{plugin}]"),
    });
}

fn listing(patient: &Patient) -> Listing {
    let file = patient.inside.get("secret kas-secret-encryption-config");
    Listing::read(&object::data(kinds::SECRET, &file))
}

/// Waits until the operator says that no other provider is needed, and then looks into etcd.
fn await_only(patient: &Patient, prefix: &str) {
    patient.inside.eventually("needed one provider", || {
        let listing = listing(patient);
        !listing.is_mixed() && listing.writer.is_some() == (prefix == BY_PLUGIN)
    });
    let mut stored = upkeep::etcdctl(patient.etcd_processes("etcd-")[0]);
    let stored = stored
        .args(["get", "--prefix", "/registry/secrets/"])
        .output()
        .unwrap()
        .stdout;
    let count = |text| String::from_utf8_lossy(&stored).matches(text).count();
    assert!(count(prefix) > 0 && count(prefix) == count("/registry/secrets/"));
}

/// For the random mode: to the plug-in, or back from it.
pub fn switch(patient: &Patient) {
    let is_used = listing(patient).writer.is_some();
    name_plugin(patient, &json!({ "decryptOnly": is_used }));
    patient.inside.eventually("changed the provider", || {
        let listing = listing(patient);
        !listing.is_mixed() && listing.writer.is_some() != is_used
    });
}

/// It begins with a plug-in that does not start. Afterwards, a backup from the time with the plug-in is restored.
pub fn secrets_move_there_and_back(patient: &Patient) -> Toll {
    patient
        .hosted
        .run("create secret generic before-kms --from-literal=a=kept");
    let is_readable = || {
        let value = "get secret before-kms --output=go-template={{.data.a|base64decode}}";
        assert_eq!(patient.hosted.run(value), "kept");
    };
    let restore = |backup| {
        let mut command = patient.command("restore NAME --force --from");
        command.arg::<&std::path::Path>(backup);
        command
    };
    let mut with = None;
    let toll = patient.endure(|_| {
        name_plugin(patient, &json!({ "args": [PLUGIN, SOCKET, "/missing"] }));
        patient.inside.eventually("named the container", || {
            patient.manage("status NAME").contains("kms-vault")
        });
        assert!(listing(patient).writer.is_none());
        name_plugin(patient, &json!({}));
        faults::kill_the_operator(patient);
        await_only(patient, BY_PLUGIN);
        assert_contains(
            patient.condition("SecretsEncrypted")["message"].text(),
            "plug-in vault",
        );
        with = Some(patient.back_up());

        name_plugin(patient, &Value::Null);
        patient.inside.eventually("refused to drop it", || {
            patient
                .manage("status NAME")
                .contains("still encrypted by the plug-in vault")
        });
        name_plugin(patient, &json!({ "decryptOnly": true }));
        await_only(patient, BY_KEY);
    });
    is_readable();

    let with = with.unwrap();
    stdout_of(&mut restore(&with));
    is_readable();
    await_only(patient, BY_KEY);
    name_plugin(patient, &Value::Null);
    patient
        .inside
        .eventually("dropped it", || listing(patient).plugins.is_empty());
    patient.settle();
    is_readable();
    assert_contains(error_of(&mut restore(&with)), "KMS plug-in vault");
    toll
}
