//! The steps of which a procedure consists. Each is idempotent, and sends nothing if there is
//! nothing to do. What a plan can describe goes through a [`crate::Pass`] instead.

mod defaulted;
mod desired;
mod direct;
mod occurrences;
mod patch;
mod special;
mod step;
mod stored;

use anyhow::Context;
use hostplane_api::views::{Owner, View};
use serde::Serialize;
use serde_json::Value;

pub use self::defaulted::Defaulted;
pub use self::desired::{Desired, Presence};
pub use self::direct::Direct;
pub use self::occurrences::Occurrences;
pub use self::patch::{Patch, to_json};
pub use self::step::Step;
use crate::patch::needed;
use crate::{Live, Manifest, Namespace};

/// The finalizer that HyperShift puts on each of its kinds.
pub const FINALIZER: &str = hostplane_api::hypershift!("finalizer");

impl Namespace<'_> {
    /// Fails with a conflict if the name is taken.
    pub async fn create<V: View>(&self, manifest: Manifest) -> anyhow::Result<Live<V>> {
        let Manifest { id, body, .. } = manifest;
        let created = self.create_json(id.kind, body).await;
        let created = created.with_context(|| format!("cannot create {id}"))?;
        tracing::info!(object = %id, "created");
        Ok(Live::new(id.kind, created))
    }

    /// Sends the part of `patch` that `live` lacks, and leaves `live` as the object then is. It
    /// fails with a conflict if the object has changed since it was read.
    pub async fn update<V: View>(&self, live: &mut Live<V>, patch: &Patch) -> anyhow::Result<()> {
        match patch.needed_by(live) {
            Some(change) => self.send_change(live, change).await,
            None => Ok(()),
        }
    }

    async fn send_change<V: View>(&self, live: &mut Live<V>, change: Value) -> anyhow::Result<()> {
        let id = live.id();
        let patched = self.patch(id.kind, live.json(), change).await;
        let patched = patched.with_context(|| format!("cannot update {id}"))?;
        tracing::info!(object = %id, "updated");
        *live = Live::new(id.kind, patched);
        Ok(())
    }

    /// As [`Self::update`], for some fields of the status. For conditions, use a [`crate::Report`].
    pub async fn update_status<V: View>(
        &self,
        live: &mut Live<V>,
        fields: &(impl Serialize + ?Sized),
    ) -> anyhow::Result<()> {
        if let Some(change) = needed(&to_json(fields), &live.json()["status"]) {
            let id = live.id();
            let patched = self.patch_status(id.kind, live.json(), change).await;
            let patched = patched.with_context(|| format!("cannot update the status of {id}"))?;
            *live = Live::new(id.kind, patched);
        }
        Ok(())
    }

    /// Deletes the very object that was read, and no later one of its name.
    pub async fn delete<V>(&self, live: &Live<V>) -> anyhow::Result<()> {
        if !live.is_being_deleted() {
            let id = live.id();
            let deleted = self.delete_json(id.kind, live.json()).await;
            deleted.with_context(|| format!("cannot delete {id}"))?;
            tracing::info!(object = %id, "deleted");
        }
        Ok(())
    }

    pub async fn add_finalizer<V: View>(
        &self,
        live: &mut Live<V>,
        name: &str,
    ) -> anyhow::Result<()> {
        if live.has_finalizer(name) {
            return Ok(());
        }
        let all = [live.finalizers(), vec![name.into()]].concat();
        self.update(live, &Patch::new().finalizers(&all)).await
    }

    /// An object that has gone meanwhile is no error.
    pub async fn remove_finalizer<V>(
        &self,
        live: &Live<V>,
        name: &'static str,
    ) -> anyhow::Result<()> {
        if !live.has_finalizer(name) {
            return Ok(());
        }
        let mut others = live.finalizers();
        others.retain(|other| other != name);
        let patch = Patch::new().finalizers(&others);
        match self.patch(live.kind(), live.json(), patch.0).await {
            Err(error) if !error.is_not_found() => Err(error.into()),
            _ => Ok(()),
        }
    }

    /// Takes the object from its owners of one kind, so that it is not collected with them.
    pub async fn orphan<V: View>(
        &self,
        live: &mut Live<V>,
        owner_kind: &str,
    ) -> anyhow::Result<()> {
        let mut others: Vec<Owner> = live.owners();
        others.retain(|owner| owner.kind != owner_kind);
        self.update(live, &Patch::new().owners(&others)).await
    }
}
