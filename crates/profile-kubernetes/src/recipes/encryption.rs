//! The encryption of Secrets in etcd.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use anyhow::{Context, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use hostplane_api::upkeep::{ENCRYPTION_CONFIG, ENCRYPTION_KEY, rotated_encryption_key};
use hostplane_control_plane::recipes::encryption::{ListedKey, listed_keys, rotation_of};
use hostplane_control_plane::recipes::{derived, entries};
use hostplane_engine::{Data, Derived, Inputs, Key, KeyRecipe, ObjectId, Recipe, kinds};
use serde_json::json;

use crate::config::{Config, Encryption, KEY_ENTRY};
pub use hostplane_control_plane::recipes::encryption::{CONFIGURATION_ENTRY, is_further_key};

#[derive(Default)]
pub struct State {
    /// The Secrets of earlier rotations and restores, be they still there or lost.
    pub further_keys: BTreeSet<String>,
    /// The configuration, if every API server has loaded it.
    pub loaded: Option<Data>,
    /// The same, if every Secret has been written anew since.
    pub rewritten: Option<Data>,
}

/// They have no owner: etcd's volumes outlive the control plane, and are unreadable without them.
pub fn generated_keys(config: &Config, state: &State) -> impl Iterator<Item = Key> {
    generated_ids(config, state).into_iter().map(|id| Key {
        id,
        outlives_owner: true,
        recipe: Box::new(AesKey),
    })
}

/// Every generated key stays listed, and any other until nothing needs it. So no value can become unreadable.
pub fn configuration(config: &Config, state: &State) -> Derived {
    let recipe = Configuration {
        keys: wanted_ids(config, state),
        loaded: state.loaded.clone(),
        rewritten: state.rewritten.clone(),
    };
    // It is the only record of which key encrypts a retained volume.
    Derived {
        outlives_owner: true,
        ..derived(kinds::SECRET.named(ENCRYPTION_CONFIG), recipe)
    }
}

/// The newest rotation's Secret, once every API server encrypts with it.
pub fn rotated_key(
    config: &Config,
    state: &State,
    read: impl Fn(&ObjectId) -> Option<Data>,
) -> Option<String> {
    let newest = generated_ids(config, state)
        .into_iter()
        .next()
        .filter(|id| rotation_of(&id.name).is_some())?;
    (listed_keys(state.loaded.as_ref()?).first() == Some(&listed_key(&read(&newest)?).ok()?))
        .then_some(newest.name)
}

/// Whether every API server encrypts with the right key, and also lists one that the spec has dropped.
pub fn is_retiring(
    config: &Config,
    state: &State,
    read: impl Fn(&ObjectId) -> Option<Data>,
) -> bool {
    let listed = state.loaded.as_ref().map(listed_keys).unwrap_or_default();
    let wanted = wanted_ids(config, state)
        .into_iter()
        .map(|id| listed_key(&read(&id)?).ok());
    let wanted = wanted.collect::<Option<Vec<_>>>();
    wanted.is_some_and(|wanted| {
        listed.first() == wanted.first() && listed.iter().any(|key| !wanted.contains(key))
    })
}

fn wanted_ids(config: &Config, state: &State) -> Vec<ObjectId> {
    let Encryption { active, backup } = &config.encryption;
    active
        .iter()
        .chain(backup)
        .cloned()
        .chain(generated_ids(config, state))
        .collect()
}

/// The newest first, and those that only decrypt last.
fn generated_ids(config: &Config, state: &State) -> Vec<ObjectId> {
    let requested = config
        .annotations
        .upkeep
        .rotate_encryption_key
        .map(rotated_encryption_key);
    let mut names: BTreeSet<_> = state
        .further_keys
        .iter()
        .cloned()
        .chain(requested)
        .collect();
    names.insert(ENCRYPTION_KEY.into());
    let mut names = Vec::from_iter(names);
    names.sort_by_key(|name| Reverse((rotation_of(name), name == ENCRYPTION_KEY)));
    names
        .into_iter()
        .map(|name| kinds::SECRET.named(name))
        .collect()
}

struct AesKey;

impl KeyRecipe for AesKey {
    fn make(&self, _: &Inputs) -> anyhow::Result<Data> {
        Ok([(
            KEY_ENTRY.into(),
            hostplane_pki::random_bytes::<32>()?.into(),
        )]
        .into())
    }

    fn check(&self, current: &Data) -> anyhow::Result<()> {
        listed_key(current).map(drop)
    }
}

struct Configuration {
    /// The first encrypts; all decrypt.
    keys: Vec<ObjectId>,
    loaded: Option<Data>,
    rewritten: Option<Data>,
}

impl Recipe for Configuration {
    fn derive(&self, current: &Data, inputs: &Inputs) -> anyhow::Result<Data> {
        let mut keys = Vec::new();
        for id in &self.keys {
            let key = listed_key(&inputs.data(id)?)
                .with_context(|| format!("spec.secretEncryption: {id}"))?;
            if !keys.contains(&key) {
                keys.push(key);
            }
        }
        let listed = listed_keys(current);
        let is_rewritten =
            self.rewritten.as_ref() == Some(current) && keys.first() == listed.first();
        if !is_rewritten {
            keys.extend(
                listed
                    .iter()
                    .filter(|key| !keys.contains(key))
                    .cloned()
                    .collect::<Vec<_>>(),
            );
        }
        // No server may write with a key before all can read with it.
        let all_know_the_first = self.loaded.as_ref() == Some(current)
            && keys.first().is_some_and(|first| listed.contains(first));
        if !all_know_the_first {
            keys.sort_by_key(|key| Some(key) != listed.first());
        }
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
fn listed_key(secret: &Data) -> anyhow::Result<ListedKey> {
    let key = secret
        .get(KEY_ENTRY)
        .with_context(|| format!("it has no entry {KEY_ENTRY}"))?;
    ensure!(
        matches!(key.len(), 16 | 24 | 32),
        "an AES key has 16, 24 or 32 bytes, not {}",
        key.len()
    );
    let hash = key.iter().fold(0x811c_9dc5_u32, |hash, byte| {
        hash.wrapping_mul(0x0100_0193) ^ u32::from(*byte)
    });
    Ok(ListedKey {
        name: format!("key-{hash}"),
        secret: BASE64_STANDARD.encode(key),
    })
}
