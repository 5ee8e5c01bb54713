//! Hands each planned object to the engine, in its cluster and with a copy that is current.

use hostplane_engine::conditions::Finding;
use hostplane_engine::{Cluster, Defaulted, Live, Namespace, Presence, RequestError};
use hostplane_runtime::describe;
use tracing::Instrument;

use crate::context::Context;
use crate::names::MANAGED;
use crate::openshift::plan::{Location, PlannedObject};
use crate::{configured, kinds};

#[derive(Default)]
pub struct Applier {
    guest: Defaulted,
    management: Defaulted,
    infrastructure: Defaulted,
}

impl Applier {
    /// Returns a part of the condition `GuestConfigured`, unless the object is as planned.
    pub async fn apply(
        &self,
        context: &Context,
        inside: &Cluster,
        object: &PlannedObject,
    ) -> Option<Finding> {
        let PlannedObject {
            location,
            namespace,
            desired,
        } = object;
        // cluster-version-operator makes most of the namespaces.
        if *location == Location::Guest
            && !namespace.is_empty()
            && !inside.root().has(&kinds::NAMESPACE.named(namespace))
        {
            let message = format!("waiting for the guest's namespace {namespace}");
            return (desired.presence != Presence::Absent).then(|| configured::waiting(message));
        }
        let (cluster, defaulted) = match location {
            Location::Guest => (inside, &self.guest),
            Location::Management => (&*context.management, &self.management),
            Location::Infrastructure => {
                let external = context.openshift.kubevirt_infra.as_ref();
                (
                    external.unwrap_or(&context.management),
                    &self.infrastructure,
                )
            }
        };
        let written = async {
            let place = cluster.namespace(namespace);
            defaulted
                .ensure(place, read(place, object).await?, desired)
                .await
        };
        let span = tracing::info_span!("object", within = namespace);
        let (id, error) = (&desired.id, written.instrument(span).await.err()?);
        Some(match error.downcast_ref() {
            Some(RequestError::Refused {
                code: 404 | 503, ..
            }) => configured::waiting(format!("waiting for the API of {}", id.kind.name)),
            Some(RequestError::Refused { code: 409, .. }) => {
                configured::note(format!("{id} has just changed"))
            }
            Some(request) => configured::failed(format!("{id}: {}", describe(request))),
            None => configured::failed(format!("{id}: {}", describe(&*error))),
        })
    }
}

/// An object that should be absent is looked for only in the cache, and so is deleted only if it is ours.
async fn read(place: Namespace<'_>, object: &PlannedObject) -> Result<Option<Live>, RequestError> {
    let (id, is_in_guest) = (&object.desired.id, object.location == Location::Guest);
    let is_watched = place.cluster.has(id.kind) && object.location != Location::Infrastructure;
    let is_unwanted = object.desired.presence == Presence::Absent;
    // Of the built-in kinds only labelled objects are watched, so the cache's copy of another may be old.
    let needs_label = is_in_guest && (is_unwanted || kinds::BUILT_IN.contains(&id.kind));
    let counts = |live: &Live| is_watched && (!needs_label || live.label(MANAGED).is_some());
    match place.get(id).filter(counts) {
        None if !is_unwanted => place.fetch(id).await,
        cached => Ok(cached),
    }
}
