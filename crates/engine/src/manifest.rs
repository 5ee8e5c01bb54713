//! Planned objects that are ours whole.

use hostplane_api::views::{self, View};
use serde::Serialize;
use serde_json::Value;

use crate::{Data, Kind, ObjectId, Patch, patch};

/// An object that the plan knows whole.
pub struct Manifest {
    pub id: ObjectId,
    pub body: Value,
    pub mounts: Vec<Mount>,
    /// It carries the hash of its plan, so that a restarted operator can tell that it is current.
    pub is_marked: bool,
    /// Others fill in parts of its content, such as a Route's host. Theirs are never taken over.
    pub is_shared: bool,
    pub has_owner: bool,
    /// Our Role may create and update it, but not patch it.
    pub is_replaced: bool,
}

impl Manifest {
    pub fn new(kind: &'static Kind, name: &str, mut body: Value) -> Self {
        body["apiVersion"] = kind.api_version().into();
        body["kind"] = kind.name.into();
        body["metadata"]["name"] = name.into();
        Self {
            id: kind.named(name),
            body,
            mounts: Vec::new(),
            is_marked: true,
            is_shared: false,
            has_owner: true,
            is_replaced: false,
        }
    }

    /// From a struct with top-level fields, such as `metadata`, `spec` or `rules`.
    pub fn of(kind: &'static Kind, name: &str, fields: &(impl Serialize + ?Sized)) -> Self {
        Self::empty(kind, name).set(Patch::of(fields))
    }

    pub fn empty(kind: &'static Kind, name: &str) -> Self {
        Self::new(kind, name, Value::Null)
    }

    pub fn with_spec(kind: &'static Kind, name: &str, spec: &(impl Serialize + ?Sized)) -> Self {
        Self::empty(kind, name).set(Patch::new().spec(spec))
    }

    /// A Secret or a ConfigMap.
    pub fn with_data(kind: &'static Kind, name: &str, data: &Data) -> Self {
        Self::empty(kind, name).set(Patch::new().data(kind, data))
    }

    pub fn label(self, key: &str, value: &str) -> Self {
        self.set(Patch::new().label(key, value))
    }

    pub fn annotation(self, key: &str, value: &str) -> Self {
        self.set(Patch::new().annotation(key, value))
    }

    /// Merges further fields in. A null stays in the body.
    pub fn set(mut self, fields: Patch) -> Self {
        self.merge(fields);
        self
    }

    /// As [`Self::set`], for one that is part of a plan already.
    pub fn merge(&mut self, fields: Patch) {
        patch::merge(&mut self.body, fields.0);
    }

    /// Some of its fields, as those of a [`crate::Live`] object are read.
    pub fn view<V: View>(&self) -> V {
        views::read(&self.body)
    }

    /// Without the hash annotation. Each start of the operator then applies it once.
    pub fn unmarked(self) -> Self {
        Self {
            is_marked: false,
            ..self
        }
    }

    /// Written only while it lacks part of the plan, so the plan must always name the same fields.
    pub fn shared(self) -> Self {
        Self {
            is_shared: true,
            ..self.unmarked()
        }
    }

    pub fn ownerless(self) -> Self {
        Self {
            has_owner: false,
            ..self
        }
    }
}

/// A Secret or ConfigMap that a workload's pods read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mount {
    pub source: ObjectId,
    /// The program notices a change by itself, so none restarts the pods.
    pub reloaded: bool,
}
