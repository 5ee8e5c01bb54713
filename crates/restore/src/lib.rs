//! The ControlPlaneRestore controller.
//!
//! A pass takes one step of the present phase, and each step can be repeated. All progress is in the
//! status, so any operator process carries on. It stops and starts no pod itself: the control plane's
//! plan follows the phase.
//!
//! | Phase | Ends when | After a failure or a cancellation |
//! |---|---|---|
//! | Preparing | Members run, with room for the snapshot or with their data surveyed | Nothing has stopped |
//! | AwaitingUser | `spec.proceed` is set | The same |
//! | Proving | The founder has loaded the snapshot beside its own data | The same |
//! | StoppingWrites | No API server is left | They start again |
//! | Saving | The present state is in a backup, or the survivor's data is loaded | The same |
//! | Switching | No member is left, and the keys and node ports are the backup's | RollingBack |
//! | Loading | etcd serves the new data | RollingBack |
//! | Starting | An API server is ready | RollingBack after a failure. It is too late to cancel. |
//!
//! It also begins the recovery of a cluster that asks for that by policy; see [`automatic`].

mod automatic;
mod encryption;
mod identity;
mod phases;
mod procedure;
mod survivors;

use std::time::Duration;

use hostplane_control_plane::COMPONENT_LABEL;
use hostplane_control_plane::controller::restores;
use hostplane_engine::{Cluster, Live, ObjectId, Reconciler, Subject, Watch, kinds};

pub use crate::identity::secret_entries;

pub struct Restores {
    pub scope: String,
}

impl Reconciler for Restores {
    const NAME: &'static str = "controlplanerestore";

    fn watches(&self) -> Vec<Watch> {
        use kinds::*;
        let whole = [
            NAMESPACE,
            CONTROL_PLANE,
            SECRET,
            CONFIG_MAP,
            SERVICE,
            CLAIM,
            DEPLOYMENT,
            STATEFUL_SET,
        ];
        whole
            .map(Watch::all)
            .into_iter()
            .chain([
                Watch::labelled(POD, COMPONENT_LABEL),
                Watch::optional(RESTORE),
            ])
            .collect()
    }

    /// A restore under way looks at the rest by the clock.
    fn affected(&self, _: &Cluster, changed: &Live) -> Vec<Subject> {
        let is_due = changed.kind() == kinds::RESTORE
            || changed.kind() == kinds::CONTROL_PLANE && automatic::lost_since(changed).is_some();
        Vec::from_iter(is_due.then(|| Subject::new(changed.namespace(), "")))
    }

    fn starts_from(&self, object: &ObjectId) -> bool {
        [kinds::RESTORE, kinds::CONTROL_PLANE].contains(&object.kind)
    }

    async fn reconcile(
        &self,
        cluster: &Cluster,
        subject: &Subject,
    ) -> anyhow::Result<Option<Duration>> {
        let namespace = cluster.namespace(&subject.namespace);
        let is_doomed = cluster
            .root()
            .get::<()>(&kinds::NAMESPACE.named(namespace.name))
            .is_some_and(|live| live.is_being_deleted());
        let all = restores::all(namespace);
        for restore in all
            .iter()
            .filter(|restore| is_doomed || restore.status.phase.has_ended())
        {
            procedure::release(namespace, restore, &all).await?;
        }
        if !is_doomed
            && all.iter().all(|restore| restore.status.phase.has_ended())
            && let Some(control_plane) = procedure::own_control_plane(namespace, &self.scope)
        {
            automatic::begin_if_due(namespace, &control_plane, &all).await?;
        }
        let next = || {
            all.into_iter()
                .find(|restore| !restore.status.phase.has_ended())
        };
        match restores::active(namespace)
            .or_else(next)
            .filter(|_| !is_doomed)
        {
            Some(restore) => procedure::advance(namespace, &self.scope, restore)
                .await
                .map(Some),
            None => Ok(None),
        }
    }
}
