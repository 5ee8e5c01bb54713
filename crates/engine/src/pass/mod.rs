//! Walking the graph of components.

mod generated;
mod manifest;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use hostplane_runtime::describe;
use jiff::Timestamp;
use serde_json::Value;

pub use self::manifest::{CONFIG_HASH, config_hash};
use crate::object::Fields;
use crate::{Component, ComponentName, Namespace, Object, ObjectId, RequestError, Rollout, kinds};

pub struct Pass<'a> {
    pub namespace: Namespace<'a>,
    /// The reference to the object for which everything is made. Null if that is in another
    /// namespace or cluster: then only what an apply of ours wrote is pruned.
    pub owner: Value,
    /// Keys on which something depends already. A missing one is reported, and not made.
    pub established_keys: &'a BTreeSet<ObjectId>,
    /// Warn of each write that only undoes another writer's.
    pub report_drift: bool,
    pub now: Timestamp,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Outcome {
    /// Written, and its workload is available and has no pod of an older template.
    Ready,
    RollingOut,
    /// Nothing was written.
    WaitingFor(String),
    Failed(Vec<Failure>),
}

impl Outcome {
    pub fn failures(&self) -> &[Failure] {
        if let Self::Failed(failures) = self {
            failures
        } else {
            &[]
        }
    }
}

#[derive(Debug, PartialEq, Eq)]
pub struct Failure {
    pub object: ObjectId,
    pub cause: String,
    /// Only a restore helps.
    pub is_lost_key: bool,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: {}", self.object, self.cause)
    }
}

impl Failure {
    fn new(object: &ObjectId, error: &anyhow::Error) -> Self {
        Self {
            object: object.clone(),
            cause: describe(&**error),
            is_lost_key: error.is::<generated::LostKey>(),
        }
    }
}

impl Pass<'_> {
    /// Each component starts as soon as all that it needs are ready.
    pub async fn run(&self, components: &[Component]) -> BTreeMap<ComponentName, Outcome> {
        self.order_supplies(components);
        let mut outcomes = BTreeMap::new();
        let mut pending: Vec<_> = components.iter().collect();
        let mut running = FuturesUnordered::new();
        loop {
            for component in
                pending.extract_if(.., |component| unmet(component, &outcomes).is_empty())
            {
                running.push(async move { (component.name, self.apply(component).await) });
            }
            let Some((name, outcome)) = running.next().await else {
                break;
            };
            outcomes.insert(name, outcome);
        }
        for component in pending {
            outcomes.insert(
                component.name,
                Outcome::WaitingFor(unmet(component, &outcomes).join(", ")),
            );
        }
        outcomes
    }

    async fn apply(&self, component: &Component) -> Outcome {
        if let Some(awaited) = &component.waits_for {
            return Outcome::WaitingFor(awaited.clone());
        }
        let mut failures = Vec::new();
        for object in &component.objects {
            let written = match object {
                // Pods must not move on to a configuration that is only half there.
                _ if component.workload() == Some(object.id()) && !failures.is_empty() => continue,
                Object::Manifest(manifest) => self.apply_manifest(manifest).await,
                Object::Derived(derived) => self.apply_derived(derived).await,
                Object::Key(key) => self.ensure_key(key).await,
            };
            failures.extend(written.err().map(|error| Failure::new(object.id(), &error)));
        }
        if failures.is_empty() {
            for id in &component.unwanted {
                failures.extend(
                    self.prune(id)
                        .await
                        .err()
                        .map(|error| Failure::new(id, &error.into())),
                );
            }
        }
        let is_up = |id| {
            let rollout = self
                .namespace
                .get(id)
                .map(|workload| Rollout::of(&workload));
            // A Deployment that may be short of its only replica calls itself available without one.
            let serves = |rollout: &Rollout| rollout.ready > 0 || rollout.wanted == 0;
            rollout.is_some_and(|rollout| rollout.available && rollout.updated && serves(&rollout))
        };
        if !failures.is_empty() {
            Outcome::Failed(failures)
        } else if component.workload().is_none_or(is_up) {
            Outcome::Ready
        } else {
            Outcome::RollingOut
        }
    }

    fn set_owner(&self, object: &mut Value) {
        if !self.owner.is_null() {
            object["metadata"]["ownerReferences"] = vec![self.owner.clone()].into();
        }
    }

    fn is_owner_of(&self, live: &Value) -> bool {
        live["metadata"]["ownerReferences"]
            .items()
            .iter()
            .any(|owner| owner["uid"] == self.owner["uid"])
    }

    /// A plan may hold objects without a namespace beside those of its own.
    fn place_of(&self, id: &ObjectId) -> Namespace<'_> {
        if id.kind.is_namespaced {
            self.namespace
        } else {
            self.namespace.cluster.root()
        }
    }

    async fn prune(&self, id: &ObjectId) -> Result<(), RequestError> {
        let is_ours = |live: &Value| {
            let is_owned = match &self.owner {
                Value::Null => live.annotation(manifest::DESIRED_STATE_HASH).is_some(),
                _ => self.is_owner_of(live),
            };
            is_owned && !live.is_being_deleted()
        };
        let is_precious = id.kind == kinds::CLAIM || self.established_keys.contains(id);
        if let Some(live) = self
            .place_of(id)
            .get(id)
            .filter(|live| is_ours(live) && !is_precious)
        {
            self.place_of(id).delete(id.kind, &live).await?;
            tracing::info!(object = %id, "deleted");
        }
        Ok(())
    }
}

fn unmet(component: &Component, outcomes: &BTreeMap<ComponentName, Outcome>) -> Vec<&'static str> {
    let is_unmet = |name: &&ComponentName| outcomes.get(name) != Some(&Outcome::Ready);
    component
        .needs
        .iter()
        .filter(is_unmet)
        .map(|name| name.0)
        .collect()
}
