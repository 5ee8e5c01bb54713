//! Rotations. How far each has come follows from the cluster's objects, so a new process carries on.

use hostplane_api::FieldError;
use hostplane_api::succession::{Handover, Keys};
use hostplane_api::upkeep::{ENCRYPTION_CONFIG, ESTABLISHED_KEYS, ROTATE_ADMIN, rotated};
use hostplane_control_plane::annotations::kms::KMS_PLUGINS;
use hostplane_control_plane::annotations::{field, items};
use hostplane_control_plane::certificates::ADMIN_SIGNER;
use hostplane_control_plane::controller::pods;
use hostplane_control_plane::controller::report::Report;
use hostplane_control_plane::recipes::encryption::Listing;
use hostplane_control_plane::recipes::succession::FORMER;
use hostplane_control_plane::recipes::x509;

use hostplane_engine::{CONFIG_HASH, ObjectId, Patch, Rollout, hash, kinds};
use hostplane_pki::Style;

use super::{requests, servers, succession};

use crate::recipes::encryption;
use crate::{Config, Observed};

/// The authority and the record of the request change in one write. All else follows from them.
pub async fn replace_admin_authority(report: &Report<'_>, config: &Config) -> anyhow::Result<bool> {
    let id = ADMIN_SIGNER.id();
    let request = config
        .annotations
        .upkeep
        .rotate_admin
        .map(|request| request.to_string());
    let (Some(request), Some(mut live)) = (request, report.namespace.get::<()>(&id)) else {
        return Ok(false);
    };
    if live.annotation(ROTATE_ADMIN) == Some(&request) {
        return Ok(false);
    }
    let authority = x509::new_authority(Style::Kubernetes, ADMIN_SIGNER, report.now)?;
    let patch = Patch::new()
        .annotation(ROTATE_ADMIN, request.as_str())
        .data(id.kind, &authority)
        .without_entry(FORMER);
    report.namespace.update(&mut live, &patch).await?;
    tracing::info!(object = %id, request, "replaced, on request");
    Ok(true)
}

/// Without a plug-in that some Secrets are under, no API server could read them.
pub fn missing_plugin(report: &Report, config: &Config) -> Option<FieldError> {
    report.object.annotation(ESTABLISHED_KEYS)?;
    let file = report
        .namespace
        .get::<()>(&kinds::SECRET.named(ENCRYPTION_CONFIG))?;
    let is_named = |name: &String| {
        config
            .annotations
            .kms_plugins
            .iter()
            .any(|one| one.name == *name)
    };
    let name = Listing::read(&file.data())
        .needed_plugins
        .into_iter()
        .find(|name| !is_named(name))?;
    let problem = format!(
        "Secrets are still encrypted by the plug-in {name}; keep it, with decryptOnly: true, until they are rewritten"
    );
    Some(FieldError::new(field(KMS_PLUGINS), problem))
}

pub fn observe(report: &Report, config: &Config, observed: &mut Observed) {
    let namespace = report.namespace;
    let read = |id: &ObjectId| namespace.get::<()>(id).map(|secret| secret.data());
    let established = items(
        report
            .object
            .annotation(ESTABLISHED_KEYS)
            .unwrap_or_default(),
    )
    .map(String::from);
    let names = namespace
        .names(kinds::SECRET)
        .into_iter()
        .chain(established);
    observed.encryption.further_keys = names
        .filter(|name| encryption::is_further_key(name))
        .collect();
    let authority = namespace.get::<()>(&ADMIN_SIGNER.id()).unwrap_or_default();
    observed.admin_rotation = authority.annotation(ROTATE_ADMIN).map(Into::into);

    let servers = servers::api_servers(namespace);
    let template = &servers.spec.template.metadata;
    let are_alike = !servers.name().is_empty()
        && Rollout::of(&servers).is_complete()
        && servers::former_api_server(namespace).is_none();
    let is_in_template = |entry: &Vec<u8>| {
        template
            .annotation(CONFIG_HASH)
            .is_some_and(|hashes| hashes.contains(&hash::of_listing(entry)))
    };
    observed.encryption.loaded = read(&kinds::SECRET.named(ENCRYPTION_CONFIG))
        .filter(|data| are_alike && data.values().all(is_in_template));
    observed.encryption.is_served = pods::has_ready_api_server(namespace);

    let told = namespace
        .get::<()>(&kinds::CONFIG_MAP.named(rotated::CONFIG_MAP))
        .unwrap_or_default();
    // Any write of the configuration changes its version, so an answer cannot be taken for a later question's.
    let configuration = namespace
        .get::<()>(&kinds::SECRET.named(ENCRYPTION_CONFIG))
        .unwrap_or_default();
    let version = configuration.resource_version();
    if encryption::is_retiring(config, &observed.encryption, read) {
        let question = observed
            .etcd
            .told
            .restore
            .map_or(version.into(), |restore| format!("{version}-{restore}"));
        let is_answered = told.annotation(rotated::REWRITTEN) == Some(&question);
        observed.encryption.rewritten = observed.encryption.loaded.clone().filter(|_| is_answered);
        observed.rotated.insert(rotated::RETIRING.into(), question);
    }
    let admin = observed
        .admin_rotation
        .clone()
        .filter(|request| are_alike && template.annotation(ROTATE_ADMIN) == Some(request));
    let key = encryption::rotated_key(config, &observed.encryption, read);
    observed.key_stage = succession::key_stage(namespace, &Keys::ALL);
    observed.etcd_key_stage = succession::key_stage(namespace, succession::OF_ETCD);
    let handover = succession::handover(namespace, config, observed.ways.as_ref());
    for (entry, done) in [
        (rotated::ADMIN, admin),
        (rotated::ENCRYPTION_KEY, key),
        (Handover::ENTRY, handover),
    ] {
        let value = done.or_else(|| told.entry_text(entry));
        observed
            .rotated
            .extend(value.map(|value| (entry.into(), value)));
    }
    let restore = observed
        .etcd
        .told
        .restore
        .filter(|_| !observed.rotated.is_empty());
    observed
        .rotated
        .extend(restore.map(|request| (rotated::RESTORE.into(), request.to_string())));
    let pin = config.annotations.pinned_image.as_ref();
    if pin.is_some_and(|pinned| *pinned != config.settings.own_image) {
        requests::ask_any_build(&told, &mut observed.rotated);
    }
}
