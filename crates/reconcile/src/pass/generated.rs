//! Keys, and what follows from them.
//!
//! The cache may be behind, so nothing here overwrites blindly: a create fails if the object
//! exists, and a patch fails if it has changed. The loser reads the winner's object back.

use anyhow::{Context, bail};
use hostplane_runtime::describe;
use serde_json::{Value, json};

use super::Pass;
use crate::drift::first_difference;
use crate::object::{Fields, data, encode_data};
use crate::{Derived, Inputs, Key, RequestError};

#[derive(Debug, thiserror::Error)]
#[error("{0}; a new one would cut the cluster off from its clients or data, so restore it from a backup")]
pub(super) struct LostKey(String);

impl Pass<'_> {
    pub(super) async fn ensure_key(&self, key: &Key) -> anyhow::Result<()> {
        let live = match self.namespace.get(&key.id) {
            Some(live) => live,
            None if self.established_keys.contains(&key.id) => {
                self.namespace.fetch(&key.id).await?.ok_or_else(|| LostKey("it is missing".into()))?
            }
            None => self.create_key(key).await?,
        };
        self.keep_from_collection(key, &live).await?;
        Ok(key.recipe.check(&data(key.id.kind, &live)).map_err(|error| LostKey(describe(&*error)))?)
    }

    /// A key whose owner was deleted and made again is about to be collected, with us relying on it.
    async fn keep_from_collection(&self, key: &Key, live: &Value) -> Result<(), RequestError> {
        let is_predecessor =
            |owner: &Value| owner["kind"] == self.owner["kind"] && owner["uid"] != self.owner["uid"];
        if matches!(live["metadata"]["ownerReferences"].items(), [owner] if is_predecessor(owner)) {
            let patch = json!({ "metadata": { "ownerReferences": [self.owner] } });
            self.namespace.patch(key.id.kind, live, patch).await?;
            tracing::info!(object = %key.id, "adopted");
        }
        Ok(())
    }

    async fn create_key(&self, Key { id, outlives_owner, recipe }: &Key) -> anyhow::Result<Value> {
        let entries = encode_data(id.kind, &recipe.make(&self.inputs())?);
        let mut secret = json!({ "metadata": { "name": id.name }, "data": entries });
        if !outlives_owner {
            self.set_owner(&mut secret);
        }
        match self.namespace.create(id.kind, secret).await {
            Ok(created) => {
                tracing::info!(object = %id, "created");
                Ok(created)
            }
            Err(error) if error.is_conflict() => self.namespace.fetch(id).await?.context("it came and went"),
            Err(error) => Err(error.into()),
        }
    }

    pub(super) async fn apply_derived(&self, derived: &Derived) -> anyhow::Result<()> {
        let Derived { id, labels, outlives_owner, recipe } = derived;
        let mut live = self.namespace.get(id);
        for _ in 0..3 {
            let current = live.as_ref().map(|live| data(id.kind, live)).unwrap_or_default();
            let entries = encode_data(id.kind, &recipe.derive(&current, &self.inputs())?);
            let mut wanted = json!({ "metadata": { "name": id.name, "labels": labels }, "data": entries });
            let written = match &live {
                Some(live) if first_difference(&wanted, live).is_none() => return Ok(()),
                Some(live) => self.namespace.patch(id.kind, live, wanted).await.map(|_| "updated"),
                None => {
                    if !outlives_owner {
                        self.set_owner(&mut wanted);
                    }
                    self.namespace.create(id.kind, wanted).await.map(|_| "created")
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

    fn inputs(&self) -> Inputs<'_> {
        Inputs { namespace: self.namespace, now: self.now }
    }
}

fn is_stale(error: &RequestError) -> bool {
    error.is_conflict() || error.is_not_found()
}
