//! Walking the graph of components.

mod forecast;
mod generated;
mod manifest;

use std::collections::BTreeSet;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use hostplane_api::views::Owner;
use hostplane_runtime::describe;
use jiff::Timestamp;
use serde_json::Value;

pub use self::forecast::{Forecast, Restart};
pub use self::manifest::{CONFIG_HASH, config_hash};
use crate::object::Fields;
use crate::{
    Blocked, Component, Namespace, Object, ObjectId, Outcome, Outcomes, RequestError, Rollout,
    conditions, kinds, to_json,
};

/// The reason of a failure that only a restore mends.
pub const KEY_LOST: &str = "KeyLost";
static NO_KEYS: BTreeSet<ObjectId> = BTreeSet::new();

/// Brings the objects of one namespace to a plan.
pub struct Pass<'a> {
    pub namespace: Namespace<'a>,
    /// The object for which everything is made. `None` if that is in another namespace or cluster:
    /// then only what an apply of ours wrote is pruned.
    pub owner: Option<Owner>,
    /// Keys on which something depends already. A missing one is reported, and not made.
    pub established_keys: &'a BTreeSet<ObjectId>,
    /// Warn of each write that only undoes another writer's.
    pub report_drift: bool,
    pub now: Timestamp,
}

impl<'a> Pass<'a> {
    pub fn new(namespace: Namespace<'a>, owner: Option<Owner>) -> Self {
        Self {
            namespace,
            owner,
            established_keys: &NO_KEYS,
            report_drift: false,
            now: conditions::now(),
        }
    }

    /// Each component starts as soon as all that it needs are ready.
    pub async fn run(&self, components: &[Component]) -> Outcomes {
        self.order_supplies(components);
        let mut outcomes = Outcomes::default();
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
            outcomes.0.insert(name, outcome);
        }
        let has_started = |component: &&Component| {
            component.blocked.is_none() && outcomes.get(component.name).is_some()
        };
        let started: Vec<_> = components.iter().filter(has_started).collect();
        for component in pending {
            let fault = component.blocked.clone().filter(|one| !one.is_waiting());
            let blocked =
                fault.unwrap_or_else(|| Blocked::waiting(unmet(component, &outcomes).join(", ")));
            outcomes.fail(component.name, blocked);
        }
        for component in started {
            for action in &component.actions {
                if let Err(error) = self.place_of(&action.id).ensure::<()>(action).await {
                    outcomes.fail(component.name, failure(&action.id, &error));
                }
            }
        }
        outcomes
    }

    async fn apply(&self, component: &Component) -> Outcome {
        if let Some(blocked) = &component.blocked {
            return Outcome::Blocked(vec![blocked.clone()]);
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
            failures.extend(written.err().map(|error| failure(object.id(), &error)));
        }
        if failures.is_empty() {
            for id in &component.unwanted {
                let pruned = self.prune(id).await;
                failures.extend(pruned.err().map(|error| failure(id, &error.into())));
            }
        }
        if !failures.is_empty() {
            Outcome::Blocked(failures)
        } else if component.workload().is_none_or(|id| self.is_up(id)) {
            Outcome::Ready
        } else {
            Outcome::RollingOut
        }
    }

    fn is_up(&self, id: &ObjectId) -> bool {
        let Some(workload) = self.namespace.get::<()>(id) else {
            return false;
        };
        let rollout = Rollout::of(&workload);
        // A Deployment that may be short of its only replica calls itself available without one.
        rollout.available && rollout.updated && (rollout.ready > 0 || rollout.wanted == 0)
    }

    fn set_owner(&self, object: &mut Value) {
        if let Some(owner) = &self.owner {
            object["metadata"]["ownerReferences"] = to_json(&[owner]);
        }
    }

    fn is_owner_of(&self, live: &Value) -> bool {
        let owners = live["metadata"]["ownerReferences"].items();
        self.owner
            .as_ref()
            .is_some_and(|ours| owners.iter().any(|owner| owner["uid"] == ours.uid))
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
                None => live.annotation(manifest::DESIRED_STATE_HASH).is_some(),
                _ => self.is_owner_of(live),
            };
            is_owned && !live.is_being_deleted()
        };
        let is_precious = id.kind == kinds::CLAIM || self.established_keys.contains(id);
        if let Some(live) = self
            .place_of(id)
            .get_json(id)
            .filter(|live| is_ours(live) && !is_precious)
        {
            self.place_of(id).delete_json(id.kind, &live).await?;
            tracing::info!(object = %id, "deleted");
        }
        Ok(())
    }
}

fn failure(object: &ObjectId, error: &anyhow::Error) -> Blocked {
    Blocked {
        reason: error.is::<generated::LostKey>().then_some(KEY_LOST),
        ..Blocked::failed(describe(&**error)).about(object)
    }
}

fn unmet(component: &Component, outcomes: &Outcomes) -> Vec<&'static str> {
    let needs = component.needs.iter();
    let unmet = needs.filter(|name| outcomes.get(**name) != Some(&Outcome::Ready));
    unmet.map(|name| name.0).collect()
}
