//! Which control plane a namespace has, and its deletion.

use hostplane_api::FieldError;
use hostplane_api::upkeep::{CONFIRM_DELETION, GUARDED};
use hostplane_api::views::ControlPlane;
use hostplane_engine::FINALIZER;
use hostplane_engine::{ComponentName, Live, Namespace, kinds};
use hostplane_release::Profile;

use super::report::{self, Report};
use super::{claims, components, gauges};
use crate::Settings;
use crate::annotations::{ESTABLISHED_KEYS, PINNED_IMAGE, items};

/// What a pass has to deal with.
pub(super) enum Admission<'a> {
    Nothing,
    Deleted(Live),
    /// It has the finalizer.
    Current(Box<Report<'a>>),
}

pub(super) async fn admit<'a>(
    namespace: Namespace<'a>,
    settings: &Settings,
) -> anyhow::Result<Admission<'a>> {
    let Some(mut object) = choose(namespace).await? else {
        return Ok(Admission::Nothing);
    };
    if object.is_being_deleted() {
        return Ok(Admission::Deleted(object));
    }
    namespace.add_finalizer(&mut object, FINALIZER).await?;
    let only = settings.only_release_image.as_deref();
    if only.is_some_and(|image| image != object.view::<ControlPlane>().release_image()) {
        tracing::info!(
            name = object.name(),
            "skipped: OPERATE_ON_RELEASE_IMAGE names another release"
        );
        return Ok(Admission::Nothing);
    }
    Ok(Admission::Current(report::open(namespace, object)?.into()))
}

/// The profile of the namespace's control plane. Once that has had a release, no edit changes it.
pub fn profile(control_planes: Vec<Live>) -> Option<Profile> {
    in_order_of_claim(control_planes)
        .next()
        .as_ref()
        .map(profile_of)
}

pub fn profile_of(object: &Live) -> Profile {
    let view: ControlPlane = object.view();
    match &view.status.control_plane_version {
        Some(running) if !running.desired.image.is_empty() => Profile::of(&running.desired.image),
        None if object.annotation(PINNED_IMAGE).is_some() => Profile::Kubernetes,
        _ => Profile::of(view.release_image()),
    }
}

fn in_order_of_claim(mut all: Vec<Live>) -> impl Iterator<Item = Live> {
    all.sort_by_key(|object| (!object.has_finalizer(FINALIZER), object.created_at()));
    all.into_iter()
}

/// Objects have fixed names, so a namespace has room for one control plane. The first keeps it.
async fn choose(namespace: Namespace<'_>) -> anyhow::Result<Option<Live>> {
    let mut all = in_order_of_claim(namespace.list(kinds::CONTROL_PLANE));
    let Some(first) = all.next() else {
        return Ok(None);
    };
    for other in all {
        if other.is_being_deleted() {
            gauges::withdraw(namespace, &other);
            namespace.remove_finalizer(&other, FINALIZER).await?;
            continue;
        }
        let problem = format!(
            "HostedControlPlane {} has this namespace already",
            first.name()
        );
        let mut report = report::open(namespace, other)?;
        report::set_invalid(
            &mut report,
            &FieldError::new("metadata.namespace", problem).into(),
        );
        report::write(report).await?;
    }
    Ok(Some(first))
}

/// Removes what has no owner. The garbage collector takes the rest, except etcd's volumes and the keys.
///
/// It waits while that would take a claim's last pod, unless the deletion is confirmed.
pub(super) async fn finalize(
    namespace: Namespace<'_>,
    object: &Live,
    components: &[ComponentName],
) -> anyhow::Result<()> {
    // HyperShift's operator deletes its own clusters, and expects no key to stay.
    let is_guarded = object.label(GUARDED).is_some() || profile_of(object) == Profile::Kubernetes;
    let is_held = object.has_finalizer(FINALIZER);
    if is_held && is_guarded {
        let obstacle = claims::obstacle_to_stopping(namespace);
        if let Some(obstacle) = obstacle.filter(|_| !is_deletion_confirmed(object)) {
            tracing::warn!(name = object.name(), "the deletion waits, since {obstacle}");
            return Ok(());
        }
        for name in items(object.annotation(ESTABLISHED_KEYS).unwrap_or_default()) {
            if let Some(mut key) = namespace.get::<()>(&kinds::SECRET.named(name)) {
                namespace
                    .orphan(&mut key, kinds::CONTROL_PLANE.name)
                    .await?;
            }
        }
    }
    gauges::withdraw(namespace, object);
    if is_held {
        for name in components {
            components::forget(namespace, *name).await?;
        }
    }
    namespace.remove_finalizer(object, FINALIZER).await
}

/// Of a HostedCluster or a HostedControlPlane.
pub fn is_deletion_confirmed<V>(object: &Live<V>) -> bool {
    object.annotation(CONFIRM_DELETION) == Some(object.name())
}
