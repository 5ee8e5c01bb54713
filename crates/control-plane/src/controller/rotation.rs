//! Rotations. How far each has come follows from the cluster's objects, so a new process carries on.

use anyhow::Context;
use hostplane_api::upkeep::{ENCRYPTION_CONFIG, ESTABLISHED_KEYS, ROTATE_ADMIN, rotated};
use hostplane_engine::object::{self, Fields};
use hostplane_engine::{CONFIG_HASH, ObjectId, Rollout, hash, kinds};
use hostplane_pki::Style;
use serde_json::json;

use super::pods;
use super::report::Report;
use crate::certificates::ADMIN_SIGNER;
use crate::components::api_server;
use crate::config::annotations::items;
use crate::recipes::{encryption, x509};
use crate::{Config, Observed};

/// The authority and the record of the request change in one write. All else follows from them.
pub async fn replace_admin_authority(
    report: &Report<'_>,
    config: &Config<'_>,
) -> anyhow::Result<bool> {
    let id = ADMIN_SIGNER.id();
    let request = config
        .annotations
        .upkeep
        .rotate_admin
        .map(|request| request.to_string());
    let (Some(request), Some(live)) = (request, report.namespace.get(&id)) else {
        return Ok(false);
    };
    if live.annotation(ROTATE_ADMIN) == Some(&request) {
        return Ok(false);
    }
    let data = object::encode_data(
        id.kind,
        &x509::new_authority(Style::Kubernetes, ADMIN_SIGNER, report.now)?,
    );
    let patch = json!({ "metadata": { "annotations": { ROTATE_ADMIN: request } }, "data": data });
    report
        .namespace
        .patch(id.kind, &live, patch)
        .await
        .with_context(|| format!("cannot replace {id}"))?;
    tracing::info!(object = %id, request, "replaced, on request");
    Ok(true)
}

pub fn observe(report: &Report, config: &Config, observed: &mut Observed) {
    let namespace = report.namespace;
    let read = |id: &ObjectId| {
        namespace
            .get(id)
            .map(|secret| object::data(id.kind, &secret))
    };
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
    let authority = namespace.get(&ADMIN_SIGNER.id()).unwrap_or_default();
    observed.admin_rotation = authority.annotation(ROTATE_ADMIN).map(Into::into);

    let servers = namespace
        .get(&kinds::DEPLOYMENT.named(api_server::NAME.0))
        .unwrap_or_default();
    let template = &servers["spec"]["template"];
    let are_alike = !servers.is_null()
        && Rollout::of(&servers).is_complete()
        && pods::former_api_server(namespace).is_none();
    let is_in_template = |entry: &Vec<u8>| {
        template
            .annotation(CONFIG_HASH)
            .is_some_and(|hashes| hashes.contains(&hash::of_listing(entry)))
    };
    observed.encryption.loaded = read(&kinds::SECRET.named(ENCRYPTION_CONFIG))
        .filter(|data| are_alike && data.values().all(is_in_template));

    let told = namespace
        .get(&kinds::CONFIG_MAP.named(rotated::CONFIG_MAP))
        .unwrap_or_default();
    // Any write of the configuration changes its version, so an answer cannot be taken for a later question's.
    let configuration = namespace
        .get(&kinds::SECRET.named(ENCRYPTION_CONFIG))
        .unwrap_or_default();
    let version = configuration["metadata"]["resourceVersion"].text();
    if encryption::is_retiring(config, &observed.encryption, read) {
        let question = observed
            .etcd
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
    for (entry, done) in [(rotated::ADMIN, admin), (rotated::ENCRYPTION_KEY, key)] {
        let value = done.or_else(|| told["data"][entry].as_str().map(Into::into));
        observed
            .rotated
            .extend(value.map(|value| (entry.into(), value)));
    }
    let restore = observed
        .etcd
        .restore
        .filter(|_| !observed.rotated.is_empty());
    observed
        .rotated
        .extend(restore.map(|request| (rotated::RESTORE.into(), request.to_string())));
}
