//! What garbage collection does not do.

use anyhow::Context;
use hostplane_engine::finalizer::Finalizer;
use hostplane_engine::object::Fields;
use hostplane_engine::{Namespace, kinds, patch};
use serde_json::Value;

use super::KIND;
use crate::names::IMAGES;
use crate::plan::{IMAGES_FINALIZER, ownerless};

pub const FINALIZER: Finalizer =
    Finalizer("agentserviceconfig.agent-install.openshift.io/ai-deprovision");

pub async fn finish(home: Namespace<'_>, config: &Value) -> anyhow::Result<()> {
    if !FINALIZER.is_on(config) {
        return Ok(());
    }
    for id in ownerless() {
        if let Some(live) = home
            .fetch(&id)
            .await
            .with_context(|| format!("cannot read {id}"))?
        {
            let place = if id.kind.is_namespaced {
                home
            } else {
                home.cluster.root()
            };
            patch::delete(place, id.kind, &live).await?;
        }
    }
    // It goes first, or its controller could make the claim again.
    let id = kinds::STATEFUL_SET.named(IMAGES.name);
    if let Some(stateful_set) = home.fetch(&id).await? {
        patch::delete(home, id.kind, &stateful_set).await?;
    }
    release_image_service(home, &home.fetch(&id).await?.unwrap_or_default()).await?;
    Ok(FINALIZER.remove(home.cluster.root(), KIND, config).await?)
}

/// The next pass removes its volume, and the one after that makes both again.
pub async fn replace_image_service(home: Namespace<'_>, outdated: &Value) -> anyhow::Result<()> {
    let held = IMAGES_FINALIZER
        .add(home, kinds::STATEFUL_SET, outdated.clone())
        .await?;
    patch::delete(home, kinds::STATEFUL_SET, &held).await
}

pub async fn release_deleted_image_service(home: Namespace<'_>) -> anyhow::Result<()> {
    let id = kinds::STATEFUL_SET.named(IMAGES.name);
    // The cache may still hold one whose successor has a volume by now.
    if home
        .get(&id)
        .is_some_and(|cached| cached.is_being_deleted())
        && let Some(live) = home.fetch(&id).await?.filter(Fields::is_being_deleted)
        && IMAGES_FINALIZER.is_on(&live)
    {
        release_image_service(home, &live).await?;
    }
    Ok(())
}

/// Its volume holds only downloads, and a new StatefulSet must not inherit one of the old size.
async fn release_image_service(home: Namespace<'_>, stateful_set: &Value) -> anyhow::Result<()> {
    for claim in home
        .fetch_all(kinds::CLAIM)
        .await
        .context("cannot list the claims")?
    {
        if claim.label("app") == Some(IMAGES.name) {
            patch::delete(home, kinds::CLAIM, &claim).await?;
        }
    }
    Ok(IMAGES_FINALIZER
        .remove(home, kinds::STATEFUL_SET, stateful_set)
        .await?)
}
