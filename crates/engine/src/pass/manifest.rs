//! Objects that the plan knows whole: server-side apply, when they differ.

use anyhow::Context;
use serde_json::{Value, json};

use super::Pass;
use crate::drift::{Digest, digest_of, first_difference};
use crate::object::Fields;
use crate::{Manifest, Mount, Namespace, ObjectId, RequestError, hash, kinds, object, ownership};

/// Changes when a field leaves the plan, which comparing the remaining fields cannot show.
pub(super) const DESIRED_STATE_HASH: &str = "hypershift.openshift.io/desired-state-hash";
pub const CONFIG_HASH: &str = "component.hypershift.openshift.io/config-hash";

impl Pass<'_> {
    pub(super) async fn apply_manifest(&self, manifest: &Manifest) -> anyhow::Result<()> {
        let id = &manifest.id;
        let mut desired = manifest.body.clone();
        if manifest.has_owner {
            self.set_owner(&mut desired);
        }
        if !manifest.mounts.is_empty() {
            let hash = config_hash(self.namespace, &manifest.mounts)?;
            object::pod_template_mut(id.kind, &mut desired)["metadata"]["annotations"]
                [CONFIG_HASH] = hash.into();
        }
        let state = digest_of(&desired);
        let hash: String = state.iter().map(|byte| format!("{byte:02x}")).collect();
        if manifest.is_marked {
            desired["metadata"]["annotations"][DESIRED_STATE_HASH] = hash.as_str().into();
        }
        if id.kind == kinds::JOB {
            return Ok(self.run_job(id, &desired, state).await?);
        }
        if manifest.is_replaced {
            return Ok(self.replace(id, desired).await?);
        }
        if manifest.is_shared {
            return Ok(self.apply_shared(id, &desired, state).await?);
        }

        let cached = self.place_of(id).with_entry(id, |entry| {
            (entry.applied != Some(state)).then(|| (entry.object(), entry.has_foreign_content))
        });
        let (live, has_foreign_content) = match cached {
            Some(None) => return Ok(()),
            Some(Some(cached)) => cached,
            None => (Value::Null, false),
        };
        let difference = first_difference(&desired, &live);
        if difference.is_none() && !has_foreign_content && manifest.is_marked {
            return Ok(());
        }
        if has_foreign_content {
            self.take_over(id)
                .await
                .context("cannot take over other managers' fields")?;
        }
        self.place_of(id)
            .apply_planned(id, &desired, Some(state))
            .await?;
        if difference.is_none() && !has_foreign_content {
            return Ok(());
        }

        let field = difference
            .as_deref()
            .unwrap_or("one that another manager set");
        match live["metadata"]["annotations"][DESIRED_STATE_HASH] == hash {
            true if self.report_drift => {
                tracing::warn!(object = %id, field, "undid another writer's change")
            }
            true => tracing::info!(object = %id, field, "put right"),
            false => {
                tracing::info!(object = %id, "{}", if live.is_null() { "created" } else { "updated" })
            }
        }
        Ok(())
    }

    async fn apply_shared(
        &self,
        id: &ObjectId,
        desired: &Value,
        state: Digest,
    ) -> Result<(), RequestError> {
        let live = self.place_of(id).get_json(id).unwrap_or_default();
        // Its owners may be more than ours.
        let mut compared = desired.clone();
        if self.is_owner_of(&live) {
            compared["metadata"]["ownerReferences"] = live["metadata"]["ownerReferences"].clone();
        }
        if first_difference(&compared, &live).is_some() {
            self.place_of(id)
                .apply_planned(id, desired, Some(state))
                .await?;
            tracing::info!(object = %id, "{}", if live.is_null() { "created" } else { "updated" });
        }
        Ok(())
    }

    async fn replace(&self, id: &ObjectId, mut desired: Value) -> Result<(), RequestError> {
        match self.place_of(id).get_json(id) {
            None => drop(self.place_of(id).create_json(id.kind, desired).await?),
            Some(live) if first_difference(&desired, &live).is_none() => return Ok(()),
            Some(live) => {
                for field in ["resourceVersion", "finalizers"] {
                    desired["metadata"][field] = live["metadata"][field].clone();
                }
                self.place_of(id).replace_planned(id, &desired).await?;
            }
        }
        tracing::info!(object = %id, "written");
        Ok(())
    }

    /// A Job cannot be changed or retried, so another takes its place.
    async fn run_job(
        &self,
        id: &ObjectId,
        desired: &Value,
        state: Digest,
    ) -> Result<(), RequestError> {
        if let Some(live) = self.namespace.get_json(id) {
            let has_failed = live
                .condition("Failed")
                .is_some_and(|failed| failed["status"] == "True");
            let is_current =
                live.annotation(DESIRED_STATE_HASH) == desired.annotation(DESIRED_STATE_HASH);
            if is_current && !has_failed || live.is_being_deleted() {
                return Ok(());
            }
            self.namespace.delete_json(id.kind, &live).await?;
            tracing::info!(object = %id, has_failed, "deleted, to run it again");
            if self.namespace.get_json(id).is_some() {
                return Ok(());
            }
        }
        self.namespace
            .apply_planned(id, desired, Some(state))
            .await?;
        tracing::info!(object = %id, "created");
        Ok(())
    }

    async fn take_over(&self, id: &ObjectId) -> Result<(), RequestError> {
        let mut attempts_left = 3;
        loop {
            let Some(live) = self.place_of(id).fetch_json(id).await? else {
                return Ok(());
            };
            let patch = json!({ "metadata": { "managedFields": ownership::taken_over(&live) } });
            match self.place_of(id).patch(id.kind, &live, patch).await {
                // An edited workload's status is changing at this very moment.
                Err(error) if error.is_conflict() && attempts_left > 0 => attempts_left -= 1,
                outcome => return outcome.map(drop),
            }
        }
    }
}

/// Of the mounted files whose change restarts the pods.
pub fn config_hash(namespace: Namespace, mounts: &[Mount]) -> anyhow::Result<String> {
    let mut hashes = Vec::new();
    for Mount { source, reloaded } in mounts {
        let mounted = namespace
            .get_json(source)
            .with_context(|| format!("its mount {source} is missing"))?;
        if !reloaded {
            // HyperShift's hash, so that a takeover restarts no pod.
            let of = |value: Vec<u8>| {
                if source.kind == kinds::SECRET {
                    hash::of_listing(&value)
                } else {
                    hash::of_text(value)
                }
            };
            hashes.extend(object::data(source.kind, &mounted).into_values().map(of));
        }
    }
    hashes.sort_unstable();
    Ok(hashes.concat())
}
