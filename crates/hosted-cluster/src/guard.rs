//! The marks by which the admission policies of `deploy/` know what holds a cluster's data.

use hostplane_api::upkeep::{CONFIRM_DELETION, ESTABLISHED_KEYS, GUARDED};
use hostplane_control_plane::tenancy;
use hostplane_engine::object::Fields;
use hostplane_engine::{Namespace, Subject, kinds, patch};
use serde_json::{Value, json};

use crate::report::Report;

/// Once the cluster has its namespace, and also while it is paused or its spec is invalid.
pub async fn mark(inner: Namespace<'_>, report: &mut Report<'_>) -> anyhow::Result<()> {
    let (root, name) = (inner.cluster.root(), report.object.name().to_owned());
    let live = root.get(&kinds::NAMESPACE.named(inner.name));
    let Some(live) = live.filter(|_| tenancy::belongs_to(inner, &Subject::of(&report.object)))
    else {
        return Ok(());
    };
    if report.object.label(GUARDED) != Some(&name) {
        report
            .patch(json!({ "metadata": { "labels": { GUARDED: name } } }))
            .await?;
    }
    let keys = report.object.annotation(ESTABLISHED_KEYS);
    let marks = json!({ "metadata": { "labels": { GUARDED: name }, "annotations": { ESTABLISHED_KEYS: keys } } });
    patch::converge(root, kinds::NAMESPACE, &live, &marks)
        .await
        .map(drop)
}

/// For an object of a cluster whose deletion is confirmed.
pub fn confirmation(hosted: &Value) -> Value {
    json!({ "metadata": { "annotations": { CONFIRM_DELETION: hosted.name() } } })
}
