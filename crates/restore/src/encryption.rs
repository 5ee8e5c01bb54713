//! The Secrets in a backup must be readable in the cluster that gets them.

use base64::prelude::{BASE64_STANDARD, Engine};
use hostplane_api::control_plane::Spec;
use hostplane_api::upkeep::{DECRYPTION_KEY, ENCRYPTION_CONFIG};
use hostplane_control_plane::annotations::kms::KMS_PLUGINS;
use hostplane_control_plane::controller::lifecycle;
use hostplane_control_plane::names::KEY_ENTRY;
use hostplane_control_plane::recipes::encryption::Listing;
use hostplane_engine::{Blocked, Live, Manifest, Namespace, Patch, hash, kinds};
use hostplane_release::Profile;
use serde::Serialize;

use crate::identity;

#[derive(Serialize)]
struct KeySecret<'a> {
    data: KeyEntry<'a>,
}

#[derive(Serialize)]
struct KeyEntry<'a> {
    /// In base64, as the API server's configuration has it.
    key: &'a str,
}

/// A restore brings no plug-in along, since only an administrator may choose what runs.
pub fn check(namespace: Namespace, control_plane: &Live, number: u64) -> Result<(), Blocked> {
    let needed = identity::of_backup(namespace, number)?.encryption();
    let file = namespace.get::<()>(&kinds::SECRET.named(ENCRYPTION_CONFIG));
    let present = Listing::read(&file.unwrap_or_default().data());
    let mut plugins = needed.needed_plugins.iter();
    let lacking = plugins.find(|name| !present.has_plugin(name));
    let problem = match (lifecycle::profile_of(control_plane), lacking) {
        (Profile::Kubernetes, Some(name)) => format!(
            "are encrypted by the KMS plug-in {name}; add it to the annotation {KMS_PLUGINS} first"
        ),
        (Profile::OpenShift, _) if lacking.is_some() || !names_keys(namespace, control_plane, &needed)? => {
            "need a key that spec.secretEncryption does not name; make that its backupKey, or delete the cluster and restore without --force".into()
        }
        _ => return Ok(()),
    };
    Err(Blocked::invalid(format!("this backup's Secrets {problem}")))
}

/// OpenShift's API servers keep no other keys for long than those of the spec.
fn names_keys(
    namespace: Namespace,
    control_plane: &Live,
    needed: &Listing,
) -> Result<bool, Blocked> {
    let keys = Spec::of(control_plane.json())?.secret_encryption;
    let keys = keys.and_then(|encryption| encryption.aescbc).into_iter();
    let named = keys
        .flat_map(|keys| [Some(keys.active_key), keys.backup_key])
        .flatten();
    let secrets = named.filter_map(|key| namespace.get::<()>(&kinds::SECRET.named(key.name)));
    let present = secrets.filter_map(|secret| secret.entry(KEY_ENTRY));
    let present = Vec::from_iter(present.map(|key| BASE64_STANDARD.encode(key)));
    Ok(needed.keys.iter().all(|key| present.contains(&key.secret)))
}

/// A Kubernetes cluster goes on encrypting with its own key, and reads the snapshot's Secrets with those that are `needed`.
pub async fn add_keys(
    namespace: Namespace<'_>,
    present: &Listing,
    needed: Listing,
) -> anyhow::Result<()> {
    for key in needed.keys.iter().filter(|key| !present.keys.contains(key)) {
        let id = kinds::SECRET.named(format!("{DECRYPTION_KEY}{}", hash::of_text(&key.name)));
        if !namespace.has(&id) {
            let data = KeyEntry { key: &key.secret };
            let secret = Manifest::of(id.kind, &id.name, &KeySecret { data });
            namespace.create::<()>(secret).await?;
        }
    }
    mark_as_needed(namespace, needed).await
}

/// So the operator writes every Secret anew, and lets no plug-in go before that.
async fn mark_as_needed(namespace: Namespace<'_>, by_backup: Listing) -> anyhow::Result<()> {
    let Some(mut file) = namespace.get::<()>(&kinds::SECRET.named(ENCRYPTION_CONFIG)) else {
        return Ok(());
    };
    let mut listing = Listing::read(&file.data());
    if listing.plugins.is_empty() {
        return Ok(());
    }
    listing.needs_keys |= by_backup.needs_keys;
    listing.needed_plugins.extend(by_backup.needed_plugins);
    let patch = Patch::new().data(kinds::SECRET, &listing.to_entries());
    namespace.update(&mut file, &patch).await
}
