//! An AES key that leaves the spec stays readable until every Secret has been written anew.

use hostplane_api::upkeep::rotated;
use hostplane_control_plane::recipes::encryption::listed_keys;
use hostplane_engine::object::{self, Fields};
use hostplane_engine::{CONFIG_HASH, Manifest, Rollout, hash, kinds};
use serde_json::{Value, json};

use super::super::NAME;
use super::ENCRYPTION;
use crate::config::Config;

/// Adds the dropped keys that may still be needed to `wanted`, whose first encrypts. It returns the
/// request to hosted-cluster-config-operator, once every API server encrypts with that one.
pub fn keep_dropped_keys(config: &Config, wanted: &mut Vec<Value>) -> Option<Manifest> {
    let file = config.live.get(&kinds::SECRET.named(ENCRYPTION.source))?;
    let entries = object::data(kinds::SECRET, &file);
    let listed: Vec<_> = listed_keys(&entries)
        .iter()
        .map(hostplane_engine::to_json)
        .collect();
    let dropped: Vec<_> = listed
        .iter()
        .filter(|key| !wanted.contains(key))
        .cloned()
        .collect();

    let servers = config
        .live
        .get(&kinds::DEPLOYMENT.named(NAME.0))
        .unwrap_or_default();
    let hashes = servers["spec"]["template"]
        .annotation(CONFIG_HASH)
        .unwrap_or_default();
    let is_loaded = listed.first() == wanted.first()
        && Rollout::of(&hostplane_engine::Live::<()>::new(
            kinds::DEPLOYMENT,
            servers.clone(),
        ))
        .is_complete()
        && entries
            .values()
            .all(|entry| hashes.contains(&hash::of_listing(entry)));
    // Any write of the file changes its version, so an answer cannot be taken for a later question's.
    let question = file["metadata"]["resourceVersion"].text();
    let asked = config
        .live
        .get(&kinds::CONFIG_MAP.named(rotated::CONFIG_MAP))
        .unwrap_or_default();
    if dropped.is_empty() || is_loaded && asked.annotation(rotated::REWRITTEN) == Some(question) {
        return None;
    }
    wanted.extend(dropped);
    let request = json!({ "data": { rotated::RETIRING: question } });
    is_loaded.then(|| Manifest::new(kinds::CONFIG_MAP, rotated::CONFIG_MAP, request))
}
