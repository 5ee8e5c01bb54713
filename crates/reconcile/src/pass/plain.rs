//! Objects that the plan knows whole: server-side apply, when they differ.

use anyhow::Context;
use serde_json::{Value, json};

use super::Pass;
use crate::drift::{digest_of, first_difference};
use crate::{Kind, Mount, ObjectId, Plain, RequestError, kinds, object, ownership};

/// Changes when a field leaves the plan, which comparing the remaining fields cannot show.
const DESIRED_STATE_HASH: &str = "hypershift.openshift.io/desired-state-hash";
const CONFIG_HASH: &str = "component.hypershift.openshift.io/config-hash";

impl Pass<'_> {
    pub(super) async fn apply_plain(&self, plain: &Plain) -> anyhow::Result<()> {
        let id = &plain.id;
        let mut desired = plain.body.clone();
        desired["metadata"]["ownerReferences"] = json!([self.owner]);
        if !plain.mounts.is_empty() {
            let hash = self.config_hash(&plain.mounts)?;
            desired["spec"]["template"]["metadata"]["annotations"][CONFIG_HASH] = hash.into();
        }
        let state = digest_of(&desired);
        let hash: String = state.iter().map(|byte| format!("{byte:02x}")).collect();
        desired["metadata"]["annotations"][DESIRED_STATE_HASH] = hash.as_str().into();

        let cached = self.namespace.with_entry(id, |entry| {
            (entry.applied != Some(state)).then(|| (entry.object(), entry.has_foreign_content))
        });
        let (live, has_foreign_content) = match cached {
            Some(None) => return Ok(()),
            Some(Some(cached)) => cached,
            None => (Value::Null, false),
        };
        let difference = first_difference(&desired, &live);
        if difference.is_none() && !has_foreign_content {
            return Ok(());
        }
        if has_foreign_content {
            self.take_over(id).await.context("cannot take over other managers' fields")?;
        }
        self.namespace.apply(id, &desired, state).await?;

        let field = difference.as_deref().unwrap_or("one that another manager set");
        match live["metadata"]["annotations"][DESIRED_STATE_HASH] == hash {
            true if self.report_drift => tracing::warn!(object = %id, field, "undid another writer's change"),
            true => tracing::info!(object = %id, field, "put right"),
            false => tracing::info!(object = %id, "{}", if live.is_null() { "created" } else { "updated" }),
        }
        Ok(())
    }

    async fn take_over(&self, id: &ObjectId) -> Result<(), RequestError> {
        let mut attempts_left = 3;
        loop {
            let Some(live) = self.namespace.fetch(id).await? else { return Ok(()) };
            let patch = json!({ "metadata": { "managedFields": ownership::taken_over(&live) } });
            match self.namespace.patch(id.kind, &live, patch).await {
                // An edited workload's status is changing at this very moment.
                Err(error) if error.is_conflict() && attempts_left > 0 => attempts_left -= 1,
                outcome => return outcome.map(drop),
            }
        }
    }

    fn config_hash(&self, mounts: &[Mount]) -> anyhow::Result<String> {
        let mut hashes = Vec::new();
        for Mount { source, reloaded } in mounts {
            let mounted =
                self.namespace.get(source).with_context(|| format!("its mount {source} is missing"))?;
            if !reloaded {
                hashes
                    .extend(object::data(source.kind, &mounted).values().map(|v| entry_hash(source.kind, v)));
            }
        }
        hashes.sort_unstable();
        Ok(hashes.concat())
    }
}

/// FNV-1a over the value as Go prints it. HyperShift's hash, so that a takeover restarts no pod.
fn entry_hash(kind: &Kind, value: &[u8]) -> String {
    let fnv = |bytes: &[u8]| {
        bytes.iter().fold(0x811c_9dc5_u32, |hash, byte| (hash ^ u32::from(*byte)).wrapping_mul(0x0100_0193))
    };
    let printed = || format!("{value:?}").replace(',', "");
    format!("{:08x}", if kind == kinds::SECRET { fnv(printed().as_bytes()) } else { fnv(value) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secrets_bytes_are_hashed_as_go_prints_them() {
        assert_eq!(entry_hash(kinds::CONFIG_MAP, b"a"), "e40c292c");
        assert_eq!(entry_hash(kinds::SECRET, b"fa"), entry_hash(kinds::CONFIG_MAP, b"[102 97]"));
    }
}
