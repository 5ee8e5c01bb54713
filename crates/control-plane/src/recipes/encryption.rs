//! The encryption of Secrets in etcd.

use anyhow::{Context, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use hostplane_reconcile::{Data, Derived, Inputs, Key, KeyRecipe, ObjectId, Recipe, kinds};
use serde_json::{Value, json};

use super::{derived, entries, text};
use crate::config::{Encryption, KEY_ENTRY};

pub const CONFIGURATION_ENTRY: &str = "config.yaml";

/// It has no owner: etcd's volumes outlive the control plane, and are unreadable without it.
pub fn generated_key() -> Key {
    Key { id: generated_key_id(), outlives_owner: true, recipe: Box::new(AesKey) }
}

/// The generated key is always listed, so that a cluster can move to the user's keys at any time.
pub fn configuration(own: &Encryption) -> Derived {
    let keys = own.active.iter().chain(&own.backup).cloned().chain([generated_key_id()]).collect();
    let id = kinds::SECRET.named("kas-secret-encryption-config");
    // It is the only record of which key encrypts a retained volume.
    Derived { outlives_owner: true, ..derived(id, Configuration { keys }) }
}

fn generated_key_id() -> ObjectId {
    kinds::SECRET.named("etcd-encryption-key")
}

struct AesKey;

impl KeyRecipe for AesKey {
    fn make(&self, _: &Inputs) -> anyhow::Result<Data> {
        Ok([(KEY_ENTRY.into(), hostplane_pki::random_bytes::<32>()?.into())].into())
    }

    fn check(&self, current: &Data) -> anyhow::Result<()> {
        listed_key(current).map(drop)
    }
}

struct Configuration {
    /// The first encrypts; all decrypt.
    keys: Vec<ObjectId>,
}

impl Recipe for Configuration {
    fn derive(&self, current: &Data, inputs: &Inputs) -> anyhow::Result<Data> {
        let mut keys = Vec::new();
        for id in &self.keys {
            let key =
                listed_key(&inputs.data(id)?).with_context(|| format!("spec.secretEncryption: {id}"))?;
            if !keys.contains(&key) {
                keys.push(key);
            }
        }
        ensure!(
            active_key(current).is_none_or(|active| keys.contains(&active)),
            "spec.secretEncryption: this drops the key that encrypts the cluster's Secrets now; \
             keep that key as activeKey or backupKey"
        );
        let configuration = json!({
            "apiVersion": "apiserver.config.k8s.io/v1",
            "kind": "EncryptionConfiguration",
            "resources": [{
                "resources": ["secrets"],
                "providers": [{ "aescbc": { "keys": keys } }, { "identity": {} }],
            }],
        });
        Ok(entries([(CONFIGURATION_ENTRY, &configuration.to_string())]))
    }
}

/// etcd records the key's name with each value. It is HyperShift's name, the key's FNV-1 hash.
fn listed_key(secret: &Data) -> anyhow::Result<Value> {
    let key = secret.get(KEY_ENTRY).with_context(|| format!("it has no entry {KEY_ENTRY}"))?;
    ensure!(matches!(key.len(), 16 | 24 | 32), "an AES key has 16, 24 or 32 bytes, not {}", key.len());
    let hash =
        key.iter().fold(0x811c_9dc5_u32, |hash, byte| hash.wrapping_mul(0x0100_0193) ^ u32::from(*byte));
    Ok(json!({ "name": format!("key-{hash}"), "secret": BASE64_STANDARD.encode(key) }))
}

fn active_key(configuration: &Data) -> Option<Value> {
    let documents =
        hostplane_runtime::yaml::documents(&text(configuration, CONFIGURATION_ENTRY).ok()?).ok()?;
    documents.first()?.pointer("/resources/0/providers/0/aescbc/keys/0").cloned()
}
