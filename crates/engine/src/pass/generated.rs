//! Keys, and what follows from them.
//!
//! The cache may be behind, so nothing here overwrites blindly: a create fails if the object
//! exists, and a patch fails if it has changed. The loser reads the winner's object back.

use std::time::Duration;

use anyhow::{Context, bail};
use hostplane_runtime::describe;
use serde_json::{Value, json};

use super::Pass;
use crate::drift::first_difference;
use crate::object::encode_data;
use crate::{Component, Derived, Inputs, Key, Live, Marks, Object, Patch, RequestError, Supply};

const SUPPLY_POLL: Duration = Duration::from_millis(5);

#[derive(Debug, thiserror::Error)]
#[error(
    "{0}; a new one would cut the cluster off from its clients or data, so restore it from a backup"
)]
pub(super) struct LostKey(pub String);

impl Pass<'_> {
    /// Components that still wait count too, so that their keys are made meanwhile.
    pub(super) fn order_supplies(&self, components: &[Component]) {
        let objects = components.iter().flat_map(|component| &component.objects);
        let mut needed = objects.filter_map(|object| {
            let supply = match object {
                Object::Manifest(_) => None,
                Object::Derived(derived) => derived.recipe.supply(),
                Object::Key(key) => key.recipe.supply(),
            };
            supply.filter(|_| !self.namespace.has(object.id()))
        });
        if let Some(supply) = needed.next() {
            (supply.order)(1 + needed.count());
        }
    }

    pub(super) async fn ensure_key(&self, key: &Key) -> anyhow::Result<()> {
        let live = match self.namespace.get_json(&key.id) {
            Some(live) => live,
            None if self.established_keys.contains(&key.id) => self
                .namespace
                .fetch_json(&key.id)
                .await?
                .ok_or_else(|| LostKey("it is missing".into()))?,
            None => self.create_key(key).await?,
        };
        let mut live = Live::new(key.id.kind, live);
        self.keep_from_collection(key, &mut live).await?;
        Ok(key
            .recipe
            .check(&live.data())
            .map_err(|error| LostKey(describe(&*error)))?)
    }

    /// A key whose owner was deleted and made again is about to be collected, with us relying on it.
    async fn keep_from_collection(&self, key: &Key, live: &mut Live) -> anyhow::Result<()> {
        let Some(ours) = &self.owner else {
            return Ok(());
        };
        if key.outlives_owner {
            return self.namespace.orphan(live, &ours.kind).await;
        }
        if matches!(&live.owners()[..], [owner] if owner.kind == ours.kind && owner.uid != ours.uid)
        {
            let adoption = Patch::new().owners(std::slice::from_ref(ours));
            self.namespace.update(live, &adoption).await?;
            tracing::info!(object = %key.id, "adopted");
        }
        Ok(())
    }

    async fn create_key(
        &self,
        Key {
            id,
            outlives_owner,
            recipe,
        }: &Key,
    ) -> anyhow::Result<Value> {
        supplied(recipe.supply()).await;
        let entries = recipe.make(&self.inputs())?;
        let mut secret =
            json!({ "metadata": { "name": id.name }, "data": encode_data(id.kind, &entries) });
        mark(&mut secret, recipe.marks(&entries));
        if !outlives_owner {
            self.set_owner(&mut secret);
        }
        match self.namespace.create_json(id.kind, secret).await {
            Ok(created) => {
                tracing::info!(object = %id, "created");
                Ok(created)
            }
            Err(error) if error.is_conflict() => self
                .namespace
                .fetch_json(id)
                .await?
                .context("it came and went"),
            Err(error) => Err(error.into()),
        }
    }

    pub(super) async fn apply_derived(&self, derived: &Derived) -> anyhow::Result<()> {
        let Derived {
            id,
            labels,
            outlives_owner,
            recipe,
        } = derived;
        let mut live: Option<Live> = self.namespace.get(id);
        for _ in 0..3 {
            if let Some(foreign) = live.take_if(|live| recipe.supersedes(live)) {
                self.namespace.delete_json(id.kind, foreign.json()).await?;
                tracing::info!(object = %id, "deleted, since another issuer made it");
            }
            if live.is_none() {
                supplied(recipe.supply()).await;
            }
            let current = live.as_ref().map(Live::data).unwrap_or_default();
            let entries = recipe.derive(&current, &self.inputs())?;
            let mut marks = recipe.marks(&entries, &self.inputs())?;
            marks.secret_type.take_if(|_| live.is_some());
            let entries = encode_data(id.kind, &entries);
            let mut wanted =
                json!({ "metadata": { "name": id.name, "labels": labels }, "data": entries });
            mark(&mut wanted, marks);
            let written = match live.as_ref().map(Live::json) {
                Some(live) if first_difference(&wanted, live).is_none() => return Ok(()),
                Some(live) => self
                    .namespace
                    .patch(id.kind, live, wanted)
                    .await
                    .map(|_| "updated"),
                None => {
                    if !outlives_owner {
                        self.set_owner(&mut wanted);
                    }
                    self.namespace
                        .create_json(id.kind, wanted)
                        .await
                        .map(|_| "created")
                }
            };
            match written {
                Ok(action) => {
                    tracing::info!(object = %id, "{action}");
                    return Ok(());
                }
                Err(error) if is_stale(&error) => live = self.namespace.fetch(id).await?,
                Err(error) => return Err(error.into()),
            }
        }
        bail!("another writer keeps changing it")
    }

    pub(super) fn inputs(&self) -> Inputs<'_> {
        Inputs {
            namespace: self.namespace,
            now: self.now,
        }
    }
}

fn mark(
    object: &mut Value,
    Marks {
        secret_type,
        annotations,
        labels,
    }: Marks,
) {
    if let Some(secret_type) = secret_type {
        object["type"] = secret_type.into();
    }
    for (key, value) in annotations {
        object["metadata"]["annotations"][key] = value.into();
    }
    for (key, value) in labels {
        object["metadata"]["labels"][key] = value.into();
    }
}

/// Lets other tasks run until the recipe need not block the thread.
async fn supplied(supply: Option<Supply>) {
    while supply.is_some_and(|supply| (supply.is_pending)()) {
        tokio::time::sleep(SUPPLY_POLL).await;
    }
}

fn is_stale(error: &RequestError) -> bool {
    error.is_conflict() || error.is_not_found()
}
