//! An AES key that leaves the spec stays readable until every Secret has been written anew.

use hostplane_api::upkeep::rotated;
use hostplane_api::views;
use hostplane_control_plane::recipes::encryption::{ListedKey, listed_keys};
use hostplane_engine::{CONFIG_HASH, Live, Manifest, Rollout, hash, kinds};

use super::super::NAME;
use super::ENCRYPTION;
use crate::config::Config;
use crate::objects::config_map;

/// Adds the dropped keys that may still be needed to `wanted`, whose first encrypts. It returns the
/// request to hosted-cluster-config-operator, once every API server encrypts with that one.
pub fn keep_dropped_keys(config: &Config, wanted: &mut Vec<ListedKey>) -> Option<Manifest> {
    let file: Live = config.live.get(&kinds::SECRET.named(ENCRYPTION.source))?;
    let entries = file.data();
    let listed = listed_keys(&entries);
    let dropped: Vec<_> = listed
        .iter()
        .filter(|key| !wanted.contains(key))
        .cloned()
        .collect();
    let servers = config
        .live
        .get::<views::Workload>(&kinds::DEPLOYMENT.named(NAME.0))
        .unwrap_or_default();
    let hashes = servers
        .spec
        .template
        .metadata
        .annotation(CONFIG_HASH)
        .unwrap_or_default();
    let is_loaded = listed.first() == wanted.first()
        && Rollout::of(&servers).is_complete()
        && entries
            .values()
            .all(|entry| hashes.contains(&hash::of_listing(entry)));
    // Any write of the file changes its version, so an answer cannot be taken for a later question's.
    let question = file.resource_version();
    let asked: Live = config
        .live
        .get(&kinds::CONFIG_MAP.named(rotated::CONFIG_MAP))
        .unwrap_or_default();
    if dropped.is_empty() || is_loaded && asked.annotation(rotated::REWRITTEN) == Some(question) {
        return None;
    }
    wanted.extend(dropped);
    is_loaded.then(|| config_map(rotated::CONFIG_MAP, &[(rotated::RETIRING, question)]))
}
