//! Which control plane a namespace has, and its deletion.

use hostplane_api::FieldError;
use hostplane_api::upkeep::{CONFIRM_DELETION, GUARDED};
use hostplane_engine::object::Fields;
use hostplane_engine::{
    ComponentName, Namespace, RequestError, conditions, finalizer, kinds, patch,
};
use hostplane_release::Profile;
use serde_json::Value;

use super::claims;
use super::report::Report;
use crate::config::annotations::{ESTABLISHED_KEYS, PINNED_IMAGE, items};
use crate::{Invalid, Settings};

/// What a pass has to deal with.
pub enum Admission<'a> {
    Nothing,
    Deleted(Value),
    /// It has the finalizer.
    Current(Box<Report<'a>>),
}

pub async fn admit<'a>(
    namespace: Namespace<'a>,
    settings: &Settings,
) -> anyhow::Result<Admission<'a>> {
    let Some(object) = choose(namespace).await? else {
        return Ok(Admission::Nothing);
    };
    if object.is_being_deleted() {
        return Ok(Admission::Deleted(object));
    }
    let object = finalizer::add(namespace, kinds::CONTROL_PLANE, object).await?;
    if settings
        .only_release_image
        .as_deref()
        .is_some_and(|image| image != release_image(&object))
    {
        tracing::info!(
            name = object.name(),
            "skipped: OPERATE_ON_RELEASE_IMAGE names another release"
        );
        return Ok(Admission::Nothing);
    }
    Ok(Admission::Current(
        Report::new(namespace, object, conditions::now())?.into(),
    ))
}

/// The profile of the namespace's control plane. Once that has had a release, no edit changes it.
pub fn profile(control_planes: Vec<Value>) -> Option<Profile> {
    let object = in_order_of_claim(control_planes).next()?;
    let running = object["status"]["controlPlaneVersion"]["desired"]["image"].as_str();
    Some(match object.annotation(PINNED_IMAGE) {
        Some(_) if running.is_none() => Profile::Kubernetes,
        _ => Profile::of(
            running
                .filter(|image| !image.is_empty())
                .unwrap_or(release_image(&object)),
        ),
    })
}

fn in_order_of_claim(mut all: Vec<Value>) -> impl Iterator<Item = Value> {
    all.sort_by_key(|object| {
        (
            !finalizer::is_on(object),
            object["metadata"]["creationTimestamp"].text().to_owned(),
        )
    });
    all.into_iter()
}

/// Objects have fixed names, so a namespace has room for one control plane. The first keeps it.
async fn choose(namespace: Namespace<'_>) -> anyhow::Result<Option<Value>> {
    let mut all = in_order_of_claim(namespace.list(kinds::CONTROL_PLANE));
    let Some(first) = all.next() else {
        return Ok(None);
    };
    for other in all {
        if other.is_being_deleted() {
            super::gauges::withdraw(namespace, &other);
            finalizer::remove(namespace, kinds::CONTROL_PLANE, &other).await?;
            continue;
        }
        let problem = format!(
            "HostedControlPlane {} has this namespace already",
            first.name()
        );
        let mut report = Report::new(namespace, other, conditions::now())?;
        report.set_validity(Some(&Invalid::from(FieldError::new(
            "metadata.namespace",
            problem,
        ))));
        report.write().await?;
    }
    Ok(Some(first))
}

/// Removes what has no owner. The garbage collector takes the rest, except etcd's volumes and the keys.
///
/// It waits while that would take a claim's last pod, unless the deletion is confirmed.
pub async fn finalize(
    namespace: Namespace<'_>,
    object: &Value,
    components: &[ComponentName],
) -> Result<(), RequestError> {
    // HyperShift's operator deletes its own clusters, and expects no key to stay.
    let is_guarded = object.label(GUARDED).is_some()
        || profile(vec![object.clone()]) == Some(Profile::Kubernetes);
    if finalizer::is_on(object) && is_guarded {
        if let Some(obstacle) =
            claims::obstacle_to_stopping(namespace).filter(|_| !is_deletion_confirmed(object))
        {
            tracing::warn!(name = object.name(), "the deletion waits, since {obstacle}");
            return Ok(());
        }
        for name in items(object.annotation(ESTABLISHED_KEYS).unwrap_or_default()) {
            if let Some(key) = namespace.get(&kinds::SECRET.named(name)) {
                patch::orphan(namespace, kinds::SECRET, &key, kinds::CONTROL_PLANE.name).await?;
            }
        }
    }
    super::gauges::withdraw(namespace, object);
    if finalizer::is_on(object) {
        for name in components {
            super::components::forget(namespace, *name).await?;
        }
    }
    finalizer::remove(namespace, kinds::CONTROL_PLANE, object).await
}

/// Of a HostedCluster or a HostedControlPlane.
pub fn is_deletion_confirmed(object: &Value) -> bool {
    object.annotation(CONFIRM_DELETION) == Some(object.name())
}

pub fn release_image(object: &Value) -> &str {
    let spec = &object["spec"];
    Some(spec["controlPlaneReleaseImage"].text())
        .filter(|image| !image.is_empty())
        .unwrap_or(spec["releaseImage"].text())
}
