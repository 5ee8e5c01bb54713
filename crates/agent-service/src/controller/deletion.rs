//! What garbage collection does not do.

use anyhow::Context;
use hostplane_engine::{Live, Namespace, kinds};

use crate::names::IMAGES;
use crate::plan::{IMAGES_FINALIZER, ownerless};

pub const FINALIZER: &str = "agentserviceconfig.agent-install.openshift.io/ai-deprovision";

pub async fn finish(home: Namespace<'_>, config: &Live) -> anyhow::Result<()> {
    if !config.has_finalizer(FINALIZER) {
        return Ok(());
    }
    let root = home.cluster.root();
    for id in ownerless() {
        let live = home.fetch::<()>(&id).await;
        if let Some(live) = live.with_context(|| format!("cannot read {id}"))? {
            let place = if id.kind.is_namespaced { home } else { root };
            place.delete(&live).await?;
        }
    }
    // It goes first, or its controller could make the claim again.
    let id = kinds::STATEFUL_SET.named(IMAGES.name);
    if let Some(stateful_set) = home.fetch::<()>(&id).await? {
        home.delete(&stateful_set).await?;
    }
    release_image_service(home, &home.fetch(&id).await?.unwrap_or_default()).await?;
    root.remove_finalizer(config, FINALIZER).await
}

/// The next pass removes its volume, and the one after that makes both again.
pub async fn replace_image_service(home: Namespace<'_>, outdated: &Live) -> anyhow::Result<()> {
    let mut held = outdated.clone();
    home.add_finalizer(&mut held, IMAGES_FINALIZER).await?;
    home.delete(&held).await
}

pub async fn release_deleted_image_service(home: Namespace<'_>) -> anyhow::Result<()> {
    let id = kinds::STATEFUL_SET.named(IMAGES.name);
    // The cache may still hold one whose successor has a volume by now.
    if home
        .get::<()>(&id)
        .is_some_and(|cached| cached.is_being_deleted())
        && let Some(live) = home.fetch::<()>(&id).await?.filter(Live::is_being_deleted)
        && live.has_finalizer(IMAGES_FINALIZER)
    {
        release_image_service(home, &live).await?;
    }
    Ok(())
}

/// Its volume holds only downloads, and a new StatefulSet must not inherit one of the old size.
async fn release_image_service(home: Namespace<'_>, stateful_set: &Live) -> anyhow::Result<()> {
    for claim in home
        .fetch_all::<()>(kinds::CLAIM)
        .await
        .context("cannot list the claims")?
    {
        if claim.label("app") == Some(IMAGES.name) {
            home.delete(&claim).await?;
        }
    }
    home.remove_finalizer(stateful_set, IMAGES_FINALIZER).await
}
