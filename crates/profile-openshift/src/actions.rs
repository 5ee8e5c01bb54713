//! Steps on objects that have other writers.

use anyhow::Context;
use hostplane_engine::{Failure, Namespace, ObjectId, patch};
use hostplane_runtime::describe;

use crate::component::Action;

/// Takes them all, whichever fail.
pub async fn take(namespace: Namespace<'_>, actions: &[Action]) -> Vec<Failure> {
    let mut failures = Vec::new();
    for action in actions {
        if let Err(error) = action.take(namespace).await {
            failures.push(Failure {
                object: action.id().clone(),
                cause: describe(&*error),
                is_lost_key: false,
            });
        }
    }
    failures
}

impl Action {
    fn id(&self) -> &ObjectId {
        match self {
            Self::Create(manifest) => &manifest.id,
            Self::Patch(id, _) | Self::PatchStatus(id, _) | Self::Delete(id) => id,
        }
    }

    async fn take(&self, namespace: Namespace<'_>) -> anyhow::Result<()> {
        let id = self.id();
        match (self, namespace.get(id)) {
            (Self::Create(manifest), None) => {
                patch::ensure(namespace, id.kind, &id.name, None, &manifest.body)
                    .await
                    .map(drop)
            }
            (Self::Patch(_, wanted), Some(live)) => {
                patch::converge(namespace, id.kind, &live, wanted)
                    .await
                    .map(drop)
            }
            (Self::PatchStatus(_, wanted), Some(live)) => {
                match patch::needed(wanted, &live["status"]) {
                    Some(status) => namespace
                        .patch_status(id.kind, &live, status)
                        .await
                        .map(drop)
                        .context("cannot update its status"),
                    None => Ok(()),
                }
            }
            (Self::Delete(_), Some(live)) => patch::delete(namespace, id.kind, &live).await,
            _ => Ok(()),
        }
    }
}
