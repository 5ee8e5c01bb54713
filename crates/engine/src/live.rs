//! An object as it was read from a cluster.

use std::ops::Deref;

use hostplane_api::views::{self, AnyCondition, Labels, Owner, View};
use jiff::Timestamp;
use serde_json::Value;

use crate::object::{self, Fields};
use crate::{Data, Kind, ObjectId, Subject};

/// An object that was read, with the typed view `V` of its fields. Without `V`, it shows its
/// metadata, its conditions, and the entries of a Secret or a ConfigMap.
///
/// A write that is given one fails with a conflict if the object has changed since. The default
/// stands for an object that does not exist: all of it is empty.
#[derive(Clone, Debug, PartialEq)]
pub struct Live<V = ()> {
    kind: &'static Kind,
    json: Value,
    view: V,
}

const NO_KIND: &Kind = &Kind {
    name: "",
    group: "",
    version: "",
    plural: "",
    is_namespaced: false,
};

impl<V: View> Default for Live<V> {
    fn default() -> Self {
        Self::new(NO_KIND, Value::Null)
    }
}

impl Live {
    /// For an object whose kind has no constant.
    pub(crate) fn of_any_kind(json: Value) -> Self {
        Self::new(NO_KIND, json)
    }
}

impl<V> Deref for Live<V> {
    type Target = V;

    fn deref(&self) -> &V {
        &self.view
    }
}

impl<V: View> Live<V> {
    pub fn new(kind: &'static Kind, json: Value) -> Self {
        let view = views::read(&json);
        Self { kind, json, view }
    }
}

impl<V> Live<V> {
    /// Other fields of the same object.
    pub fn view<W: View>(&self) -> W {
        views::read(&self.json)
    }

    pub fn with_view<W: View>(self) -> Live<W> {
        Live::new(self.kind, self.json)
    }

    pub fn into_view(self) -> V {
        self.view
    }

    /// For what is passed on, hashed or validated whole. Single fields belong in a view.
    pub fn json(&self) -> &Value {
        &self.json
    }

    pub fn into_json(self) -> Value {
        self.json
    }

    pub fn kind(&self) -> &'static Kind {
        self.kind
    }

    pub fn id(&self) -> ObjectId {
        self.kind.named(self.name())
    }

    pub fn subject(&self) -> Subject {
        Subject::new(self.namespace(), self.name())
    }

    pub fn name(&self) -> &str {
        self.json.name()
    }

    pub fn namespace(&self) -> &str {
        self.json.namespace()
    }

    pub fn uid(&self) -> &str {
        self.json.uid()
    }

    pub fn resource_version(&self) -> &str {
        self.metadata("resourceVersion").text()
    }

    pub fn generation(&self) -> Option<i64> {
        self.metadata("generation").as_i64()
    }

    pub fn created_at(&self) -> Option<Timestamp> {
        views::read(self.metadata("creationTimestamp"))
    }

    /// When its deletion was asked for.
    pub fn deleted_at(&self) -> Option<Timestamp> {
        views::read(self.metadata("deletionTimestamp"))
    }

    pub fn is_being_deleted(&self) -> bool {
        self.json.is_being_deleted()
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.json.label(key)
    }

    pub fn labels(&self) -> Labels {
        views::read(self.metadata("labels"))
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.json.annotation(key)
    }

    pub fn annotations(&self) -> Labels {
        views::read(self.metadata("annotations"))
    }

    pub fn finalizers(&self) -> Vec<String> {
        views::read(self.metadata("finalizers"))
    }

    pub fn has_finalizer(&self, name: &str) -> bool {
        let all = self.metadata("finalizers").items();
        all.iter().any(|present| present == name)
    }

    pub fn owners(&self) -> Vec<Owner> {
        views::read(self.metadata("ownerReferences"))
    }

    /// The reference by which it owns other objects, which then go when it goes.
    pub fn as_owner(&self) -> Owner {
        Owner {
            api_version: self.kind.api_version(),
            kind: self.kind.name.into(),
            name: self.name().into(),
            uid: self.uid().into(),
            controller: None,
            block_owner_deletion: None,
        }
    }

    /// As [`Self::as_owner`], for the one owner that manages them.
    pub fn as_controller(&self) -> Owner {
        Owner {
            controller: Some(true),
            block_owner_deletion: Some(true),
            ..self.as_owner()
        }
    }

    pub fn conditions(&self) -> Vec<AnyCondition> {
        views::read(&self.json["status"]["conditions"])
    }

    pub fn condition(&self, name: &str) -> Option<AnyCondition> {
        self.json.condition(name).map(views::read)
    }

    /// Whether it has the condition, and that is True.
    pub fn holds(&self, name: &str) -> bool {
        self.condition(name).is_some_and(|found| found.is_true())
    }

    /// The entries of a Secret or a ConfigMap, decoded.
    pub fn data(&self) -> Data {
        object::data(self.kind, &self.json)
    }

    pub fn entry(&self, key: &str) -> Option<Vec<u8>> {
        object::entry(self.kind, &self.json, key)
    }

    /// An entry as text, with U+FFFD for what is not UTF-8.
    pub fn entry_text(&self, key: &str) -> Option<String> {
        Some(String::from_utf8_lossy(&self.entry(key)?).into_owned())
    }

    fn metadata(&self, field: &str) -> &Value {
        &self.json["metadata"][field]
    }
}
