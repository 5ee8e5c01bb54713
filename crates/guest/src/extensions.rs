//! The authorities whose clients are accepted by extension API servers, the scheduler and the controller manager.

use anyhow::Context as _;
use hostplane_control_plane::certificates::{AGGREGATOR_BUNDLE, CA, CLIENT_BUNDLE};
use hostplane_engine::{Data, Live, Patch, kinds};
use hostplane_pki::bundle;

use crate::context::Context;
use crate::names::SYSTEM_NAMESPACE;

/// Kubernetes only ever adds to these lists.
pub async fn withdraw_former_authorities(context: &Context) -> anyhow::Result<()> {
    let unwatched = context.guest.afresh();
    let system = unwatched.namespace(SYSTEM_NAMESPACE);
    let id = kinds::CONFIG_MAP.named("extension-apiserver-authentication");
    let Some(mut live) = system.fetch::<()>(&id).await? else {
        return Ok(());
    };
    let mut shortened = Data::new();
    for (entry, source) in [
        ("client-ca-file", CLIENT_BUNDLE),
        ("requestheader-client-ca-file", AGGREGATOR_BUNDLE),
    ] {
        let Some(listed) = live.entry_text(entry) else {
            continue;
        };
        let ours: Option<Live> = context.home().get(&source.id());
        let ours = ours.with_context(|| format!("{} is missing", source.id()))?;
        let ours = bundle::united(&[&ours.entry_text(CA.certificate).unwrap_or_default()])?;
        if bundle::united(&[&ours, &listed])? != ours {
            shortened.insert(entry.into(), ours.into());
        }
    }
    if !shortened.is_empty() {
        system
            .update(&mut live, &Patch::new().data(id.kind, &shortened))
            .await?;
        tracing::info!(object = %id, "withdrew former authorities");
    }
    Ok(())
}
