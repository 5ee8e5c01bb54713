//! The marks by which the admission policies of `deploy/` know what holds a cluster's data.

use hostplane_api::upkeep::{CONFIRM_DELETION, ESTABLISHED_KEYS, GUARDED};
use hostplane_control_plane::tenancy;
use hostplane_engine::{Live, Namespace, Patch, kinds};

use crate::report::Report;

/// Once the cluster has its namespace, and also while it is paused or its spec is invalid.
pub async fn mark(inner: Namespace<'_>, report: &mut Report<'_>) -> anyhow::Result<()> {
    let root = inner.cluster.root();
    let live = root.get::<()>(&kinds::NAMESPACE.named(inner.name));
    let Some(mut live) = live.filter(|_| tenancy::belongs_to(inner, &report.object.subject()))
    else {
        return Ok(());
    };
    let guarded = Patch::new().label(GUARDED, report.object.name());
    report.update(&guarded).await?;
    let keys = report.object.annotation(ESTABLISHED_KEYS);
    root.update(&mut live, &guarded.annotation(ESTABLISHED_KEYS, keys))
        .await
}

/// For an object of a cluster whose deletion is confirmed.
pub fn confirmation(hosted: &Live) -> Patch {
    Patch::new().annotation(CONFIRM_DELETION, hosted.name())
}
