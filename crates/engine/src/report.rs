//! The status that a pass builds up.

use anyhow::Context;
use hostplane_api::{Condition, ConditionStatus, Conditions, views};
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::conditions::{self, Finding};
use crate::events::{self, Severity};
use crate::object::Fields;
use crate::patch::replacing;
use crate::readiness::Readiness;
use crate::{Live, Namespace, Patch, RequestError, to_json};

const WRITE_ATTEMPTS: u8 = 4;
const OBSERVED_GENERATION: &str = "observedGeneration";

/// The status of one object, from the start of a pass until it is written.
///
/// Only what the pass has changed is sent, so other writers' fields and conditions stay, even if
/// they change meanwhile. A status that has not changed costs no request. A condition's time moves
/// only when its status does.
pub struct Report<'a, S> {
    pub namespace: Namespace<'a>,
    /// As of our last write to it.
    pub object: Live,
    pub status: S,
    pub now: Timestamp,
    /// Whether each condition names the generation that it is about.
    pub has_generations: bool,
    /// Whether a write is repeated after a conflict. Turn it off where what is set depends on
    /// another writer's conditions, so that the next pass decides again.
    pub retries: bool,
    observed_generation: Option<i64>,
    before: S,
}

impl<'a, S: Conditions + Clone + PartialEq + Serialize + DeserializeOwned> Report<'a, S> {
    /// A condition that lacks a field is passed over, and stays in the object until it is set.
    pub fn new(namespace: Namespace<'a>, object: Live, now: Timestamp) -> anyhow::Result<Self> {
        let mut stored = object.json()["status"].clone();
        if let Some(Value::Array(list)) = stored.get_mut("conditions") {
            list.retain(|condition| Condition::deserialize(condition).is_ok());
        }
        let before: S =
            hostplane_api::parse_at(&stored, "status").context("cannot read the status")?;
        Ok(Self {
            namespace,
            object,
            status: before.clone(),
            now,
            has_generations: true,
            retries: true,
            observed_generation: None,
            before,
        })
    }

    /// The status at the start of the pass.
    pub fn before(&self) -> &S {
        &self.before
    }

    pub fn set(&mut self, name: impl AsRef<str>, finding: Finding) {
        let generation = self.object.generation().filter(|_| self.has_generations);
        let list = self.status.conditions_mut();
        conditions::set(list, name.as_ref(), finding, generation, self.now);
    }

    pub fn set_readiness(&mut self, readiness: Readiness) {
        let generation = self.object.generation().filter(|_| self.has_generations);
        readiness.set(self.status.conditions_mut(), generation, self.now);
    }

    /// Says that the status is about the object's present spec. Only its main controller calls this.
    ///
    /// Our CRDs fill in a default for that field. HyperShift's would drop it, and each pass would
    /// write it again, so a status that lacks it stays without.
    pub fn observe_generation(&mut self) {
        let stored = &self.object.json()["status"][OBSERVED_GENERATION];
        let is_news = |generation: &i64| stored.as_i64().is_some_and(|old| old != *generation);
        self.observed_generation = self.object.generation().filter(is_news);
    }

    pub fn remove(&mut self, name: impl AsRef<str>) {
        let list = self.status.conditions_mut();
        list.retain(|condition| condition.name != name.as_ref());
    }

    pub fn set_or_remove(&mut self, name: impl AsRef<str>, finding: Option<Finding>) {
        match finding {
            Some(finding) => self.set(name, finding),
            None => self.remove(name),
        }
    }

    pub fn find(&self, name: impl AsRef<str>) -> Option<&Condition> {
        named(self.status.conditions(), name.as_ref())
    }

    pub fn holds(&self, name: impl AsRef<str>) -> bool {
        self.find(name)
            .is_some_and(|found| found.status == ConditionStatus::True)
    }

    /// The message of a condition that is there, and is False or Unknown.
    pub fn complaint(&self, name: impl AsRef<str>) -> Option<&str> {
        let found = self.find(name)?;
        (found.status != ConditionStatus::True).then_some(&found.message)
    }

    /// The condition, if it is new or this pass has changed its reason or its message.
    pub fn changed(&self, name: impl AsRef<str>) -> Option<&Condition> {
        let old = named(self.before.conditions(), name.as_ref());
        self.find(name).filter(|new| {
            old.is_none_or(|old| (&old.reason, &old.message) != (&new.reason, &new.message))
        })
    }

    /// Changes the object itself, at once.
    pub async fn update(&mut self, patch: &Patch) -> anyhow::Result<()> {
        self.namespace.update(&mut self.object, patch).await
    }

    /// Publishes an Event about the object. That cannot fail a pass.
    pub async fn event(&self, severity: Severity, reason: &str, note: &str) {
        events::publish(self.namespace, &self.object, severity, reason, note).await;
    }

    /// Sends what has changed as a merge patch. Returns whether there was anything.
    pub async fn write(&mut self) -> Result<bool, RequestError> {
        self.send(false).await
    }

    /// As [`Self::write`], for a schema that demands a null, which a merge patch cannot carry.
    pub async fn write_with_nulls(&mut self) -> Result<bool, RequestError> {
        self.send(true).await
    }

    async fn send(&mut self, has_nulls: bool) -> Result<bool, RequestError> {
        conditions::keep_times(self.status.conditions_mut(), self.before.conditions());
        if self.status == self.before && self.observed_generation.is_none() {
            return Ok(false);
        }
        let mut change = Change {
            before: to_json(&self.before),
            after: to_json(&self.status),
            has_nulls,
            attempts: if self.retries { WRITE_ATTEMPTS } else { 1 },
        };
        if let Some(generation) = self.observed_generation.take() {
            change.after[OBSERVED_GENERATION] = generation.into();
        }
        change.send(self.namespace, &mut self.object).await
    }
}

fn named<'a>(list: &'a [Condition], name: &str) -> Option<&'a Condition> {
    list.iter().find(|condition| condition.name == name)
}

/// A status as a pass found it and as it leaves it.
struct Change {
    before: Value,
    after: Value,
    has_nulls: bool,
    attempts: u8,
}

impl Change {
    async fn send(&self, namespace: Namespace<'_>, live: &mut Live) -> Result<bool, RequestError> {
        let (id, mut attempts_left) = (live.id(), self.attempts);
        loop {
            attempts_left -= 1;
            let (object, stored) = (live.json(), &live.json()["status"]);
            let written = match self.has_nulls {
                true => {
                    namespace
                        .replace_status(id.kind, object, self.whole(stored))
                        .await
                }
                false => {
                    namespace
                        .patch_status(id.kind, object, self.patch(stored))
                        .await
                }
            };
            match written {
                Err(error) if error.is_conflict() && attempts_left > 0 => {
                    let again: Option<Live> = namespace.fetch(&id).await?;
                    *live = again
                        .filter(|again| again.uid() == live.uid())
                        .ok_or(error)?;
                }
                written => {
                    *live = Live::new(id.kind, written?);
                    return Ok(true);
                }
            }
        }
    }

    /// The top-level fields that the pass has changed. One that it has removed is null.
    fn fields(&self, stored: &Value) -> Map<String, Value> {
        let both = [&self.before, &self.after].map(Value::as_object);
        let names = both.into_iter().flatten().flat_map(Map::keys);
        let changed = names.filter(|name| self.before[name] != self.after[name]);
        let field = |name: &String| match name.as_str() {
            "conditions" => self.conditions(stored[name].items()),
            _ => self.after[name].clone(),
        };
        changed.map(|name| (name.clone(), field(name))).collect()
    }

    fn patch(&self, stored: &Value) -> Value {
        let replaced = |(name, field): (String, Value)| {
            let patch = replacing(&field, &self.before[&name]);
            (name, patch)
        };
        self.fields(stored).into_iter().map(replaced).collect()
    }

    fn whole(&self, stored: &Value) -> Value {
        let mut status: Map<_, _> = views::read(stored);
        status.extend(self.fields(stored));
        status.retain(|_, field| !field.is_null());
        status.into()
    }

    /// The list can only be sent whole. What the pass has not touched is as `stored` has it now.
    fn conditions(&self, stored: &[Value]) -> Value {
        let [before, after] =
            [&self.before, &self.after].map(|status| status["conditions"].items());
        let like = |list: &[Value], one: &Value| {
            list.iter()
                .find(|other| other["type"] == one["type"])
                .cloned()
        };
        let known = after.iter().filter_map(|ours| match before.contains(ours) {
            true => like(stored, ours),
            false => Some(ours.clone()),
        });
        let is_new = |theirs: &&Value| like(before, theirs).or(like(after, theirs)).is_none();
        known.chain(stored.iter().filter(is_new).cloned()).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn conditions(list: &[(&str, u8)]) -> Value {
        let one = |(name, message): &(&str, u8)| json!({ "type": name, "message": message });
        list.iter().map(one).collect()
    }

    #[test]
    fn what_another_writer_changed_meanwhile_stays() {
        let change = Change {
            attempts: 1,
            before: json!({ "a": 1, "b": 1, "conditions": conditions(&[("Ours", 1), ("Gone", 1), ("Theirs", 1)]) }),
            after: json!({ "a": 1, "c": 1, "conditions": conditions(&[("Ours", 2), ("Theirs", 1)]) }),
            has_nulls: false,
        };
        let now = conditions(&[("New", 1), ("Ours", 1), ("Gone", 1), ("Theirs", 2)]);
        let stored = json!({ "a": 2, "b": 1, "conditions": now });
        let merged = conditions(&[("Ours", 2), ("Theirs", 2), ("New", 1)]);
        assert_eq!(
            change.patch(&stored),
            json!({ "b": null, "c": 1, "conditions": merged })
        );
        assert_eq!(
            change.whole(&stored),
            json!({ "a": 2, "c": 1, "conditions": merged })
        );
    }
}
