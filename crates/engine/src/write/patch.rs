//! Some fields of an object.

use hostplane_api::views::Owner;
use serde::Serialize;
use serde_json::{Map, Value};

use crate::object::encode_data;
use crate::patch::needed;
use crate::{Data, Kind, Live};

/// Fields to set, as a JSON merge patch: `None` removes a field, and a list is replaced whole.
/// A later call wins where two name the same field.
#[derive(Clone, Debug, PartialEq)]
pub struct Patch(pub(crate) Value);

impl Default for Patch {
    fn default() -> Self {
        Self(Map::new().into())
    }
}

/// Only a map whose keys are not text cannot be JSON, and no object has one.
pub fn to_json(value: &(impl Serialize + ?Sized)) -> Value {
    serde_json::to_value(value).unwrap_or_default()
}

impl Patch {
    pub fn new() -> Self {
        Self::default()
    }

    /// From a struct with top-level fields, such as `spec` or `rules`.
    pub fn of(fields: &(impl Serialize + ?Sized)) -> Self {
        Self::new().at(&[], to_json(fields))
    }

    pub fn label<'a>(self, key: &str, value: impl Into<Option<&'a str>>) -> Self {
        self.at(&["metadata", "labels", key], value.into().into())
    }

    pub fn annotation<'a>(self, key: &str, value: impl Into<Option<&'a str>>) -> Self {
        self.at(&["metadata", "annotations", key], value.into().into())
    }

    /// Each value is text, or `None`.
    pub fn labels(self, labels: &impl Serialize) -> Self {
        self.at(&["metadata", "labels"], to_json(labels))
    }

    /// Each value is text, or `None`.
    pub fn annotations(self, annotations: &impl Serialize) -> Self {
        self.at(&["metadata", "annotations"], to_json(annotations))
    }

    pub fn owners(self, owners: &[Owner]) -> Self {
        self.at(&["metadata", "ownerReferences"], to_json(owners))
    }

    pub fn finalizers(self, names: &[String]) -> Self {
        self.at(&["metadata", "finalizers"], names.into())
    }

    pub fn spec(self, fields: &(impl Serialize + ?Sized)) -> Self {
        self.at(&["spec"], to_json(fields))
    }

    pub fn replicas(self, count: u64) -> Self {
        self.at(&["spec", "replicas"], count.into())
    }

    /// Entries of a Secret or a ConfigMap. Its others stay.
    pub fn data(self, kind: &Kind, entries: &Data) -> Self {
        self.at(&["data"], encode_data(kind, entries))
    }

    /// As [`Self::data`], and removes those of the `present` entries that are not among these.
    pub fn only_data(self, kind: &Kind, entries: &Data, present: &Data) -> Self {
        let gone = present.keys().filter(|key| !entries.contains_key(*key));
        gone.fold(self.data(kind, entries), |patch, key| {
            patch.without_entry(key)
        })
    }

    pub fn without_entry(self, key: &str) -> Self {
        self.at(&["data", key], Value::Null)
    }

    pub fn and(self, later: Self) -> Self {
        self.at(&[], later.0)
    }

    pub fn json(&self) -> &Value {
        &self.0
    }

    /// Whether there would be nothing to send.
    pub fn holds_in<V>(&self, live: &Live<V>) -> bool {
        self.needed_by(live).is_none()
    }

    pub(crate) fn needed_by<V>(&self, live: &Live<V>) -> Option<Value> {
        needed(&self.0, live.json())
    }

    pub(crate) fn at(mut self, path: &[&str], value: Value) -> Self {
        let within = |value, key: &&str| Value::from_iter([(*key, value)]);
        crate::patch::merge(&mut self.0, path.iter().rev().fold(value, within));
        self
    }
}
