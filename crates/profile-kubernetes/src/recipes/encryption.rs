//! The encryption of Secrets in etcd.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use anyhow::{Context, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use hostplane_api::upkeep::{ENCRYPTION_CONFIG, ENCRYPTION_KEY, rotated_encryption_key};
use hostplane_control_plane::annotations::kms::{self, Plugin};
use hostplane_control_plane::recipes::derived;
use hostplane_control_plane::recipes::encryption::{ListedKey, ListedPlugin, Listing, rotation_of};
use hostplane_engine::{Data, Derived, Inputs, Key, KeyRecipe, ObjectId, Recipe, kinds};

use crate::config::{Config, Encryption, KEY_ENTRY};
use crate::workload::kms::endpoint;
pub use hostplane_control_plane::recipes::encryption::{CONFIGURATION_ENTRY, is_further_key};

#[derive(Default)]
pub struct State {
    /// The Secrets of earlier rotations and restores, be they still there or lost.
    pub further_keys: BTreeSet<String>,
    /// The configuration, if every API server has loaded it.
    pub loaded: Option<Data>,
    /// The same, if every Secret has been written anew since.
    pub rewritten: Option<Data>,
    /// An API server is ready, which it is only while every plug-in answers.
    pub is_served: bool,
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
    let plugins = &config.annotations.kms_plugins;
    let listed = |plugin: &Plugin| ListedPlugin {
        name: plugin.name.clone(),
        endpoint: endpoint(plugin),
    };
    let recipe = Configuration {
        keys: wanted_ids(config, state),
        plugins: plugins.iter().map(listed).collect(),
        writer: kms::writer(plugins).map(Into::into),
        is_served: state.is_served,
        loaded: state.loaded.clone(),
        rewritten: state.rewritten.clone(),
    };
    // It is the only record of which key encrypts a retained volume.
    Derived {
        outlives_owner: true,
        ..derived(kinds::SECRET.named(ENCRYPTION_CONFIG), recipe)
    }
}

/// The name of what every API server encrypts with, if a rotation or a plug-in has made that news.
pub fn rotated_key(
    config: &Config,
    state: &State,
    read: impl Fn(&ObjectId) -> Option<Data>,
) -> Option<String> {
    let loaded = Listing::read(state.loaded.as_ref()?);
    let first = wanted_ids(config, state).into_iter().next()?;
    let is_in_place = loaded.keys.first() == Some(&listed_key(&read(&first)?).ok()?)
        && loaded.writer.as_deref() == kms::writer(&config.annotations.kms_plugins);
    let name = match &loaded.writer {
        Some(plugin) => kms::key_name(plugin, rotation_of(&first.name)),
        None if rotation_of(&first.name).is_some() || !loaded.needed_plugins.is_empty() => {
            first.name
        }
        None => return None,
    };
    is_in_place.then_some(name)
}

/// Whether every API server encrypts as it should, and some Secrets may be under a key or a plug-in that is to go.
pub fn is_retiring(
    config: &Config,
    state: &State,
    read: impl Fn(&ObjectId) -> Option<Data>,
) -> bool {
    let listed = state.loaded.as_ref().map(Listing::read).unwrap_or_default();
    let wanted = wanted_ids(config, state)
        .into_iter()
        .map(|id| listed_key(&read(&id)?).ok());
    let wanted = wanted.collect::<Option<Vec<_>>>();
    wanted.is_some_and(|wanted| {
        listed.keys.first() == wanted.first()
            && listed.writer.as_deref() == kms::writer(&config.annotations.kms_plugins)
            && (listed.is_mixed() || listed.keys.iter().any(|key| !wanted.contains(key)))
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
    plugins: Vec<ListedPlugin>,
    /// The plug-in that is to encrypt in their place.
    writer: Option<String>,
    is_served: bool,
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
        Ok(self.next(current, keys).to_entries())
    }
}

impl Configuration {
    fn next(&self, current: &Data, mut keys: Vec<ListedKey>) -> Listing {
        let listed = Listing::read(current);
        let is_rewritten = self.rewritten.as_ref() == Some(current)
            && keys.first() == listed.keys.first()
            && self.writer == listed.writer;
        if !is_rewritten {
            let dropped = listed.keys.iter().filter(|key| !keys.contains(key));
            keys.extend(Vec::from_iter(dropped.cloned()));
        }
        // No server may write with a key or a plug-in before all can read with it.
        let is_loaded = self.loaded.as_ref() == Some(current);
        if !(is_loaded
            && keys
                .first()
                .is_some_and(|first| listed.keys.contains(first)))
        {
            keys.sort_by_key(|key| Some(key) != listed.keys.first());
        }
        let is_named = |name: &String| self.plugins.iter().any(|plugin| plugin.name == *name);
        let is_proven = |name: &str| is_loaded && self.is_served && listed.has_plugin(name);
        let writer = match &self.writer {
            Some(name) if !current.is_empty() && !is_proven(name) => listed.writer.filter(is_named),
            wanted => wanted.clone(),
        };
        let earlier = listed.needed_plugins.into_iter().filter(|_| !is_rewritten);
        Listing {
            needs_keys: writer.is_none() || listed.needs_keys && !is_rewritten,
            needed_plugins: earlier.chain(writer.clone()).collect(),
            writer,
            keys,
            plugins: self.plugins.clone(),
        }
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
