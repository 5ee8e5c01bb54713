//! Which control plane a namespace has, its deletion and its pinned image.

use hostplane_api::FieldError;

use hostplane_reconcile::object::Fields;
use hostplane_reconcile::{Namespace, RequestError, conditions, finalizer, kinds};
use serde_json::Value;

use super::report::Report;
use crate::components::WORKLOADS;
use crate::config::annotations::PINNED_IMAGE;
use crate::{Config, Invalid};

/// Objects have fixed names, so a namespace has room for one control plane. The first keeps it.
pub async fn choose(namespace: Namespace<'_>) -> anyhow::Result<Option<Value>> {
    let mut all = namespace.list(kinds::CONTROL_PLANE);
    all.sort_by_key(|object| {
        (!finalizer::is_on(object), object["metadata"]["creationTimestamp"].text().to_owned())
    });
    let mut all = all.into_iter();
    let Some(first) = all.next() else { return Ok(None) };
    for other in all {
        if other.is_being_deleted() {
            finalizer::remove(namespace, kinds::CONTROL_PLANE, &other).await?;
            continue;
        }
        let problem = format!("HostedControlPlane {} has this namespace already", first.name());
        let mut report = Report::new(namespace, other, conditions::now())?;
        report.set_validity(Some(&Invalid::from(FieldError::new("metadata.namespace", problem))));
        report.write().await?;
    }
    Ok(Some(first))
}

/// Removes what has no owner. The garbage collector takes the rest, except etcd's volumes and the
/// key that they need.
pub async fn finalize(namespace: Namespace<'_>, object: &Value) -> Result<(), RequestError> {
    if finalizer::is_on(object) {
        for name in WORKLOADS {
            if let Some(component) = namespace.get(&kinds::COMPONENT.named(name.0)) {
                namespace.delete(kinds::COMPONENT, &component).await?;
            }
        }
    }
    finalizer::remove(namespace, kinds::CONTROL_PLANE, object).await
}

pub fn release_image(object: &Value) -> &str {
    let spec = &object["spec"];
    Some(spec["controlPlaneReleaseImage"].text())
        .filter(|image| !image.is_empty())
        .unwrap_or(spec["releaseImage"].text())
}

/// Records the image of our own that the pods get, so that a newer operator restarts none of them.
pub async fn pin_own_image(report: &mut Report<'_>, config: &Config<'_>) -> Result<(), RequestError> {
    if config.annotations.pinned_image.is_none() {
        report.annotate(PINNED_IMAGE, &config.settings.own_image).await?;
    }
    Ok(())
}
