//! What a plan may read.

use std::collections::BTreeMap;

use anyhow::Context;
use hostplane_api::views::View;
use serde_json::Value;

use crate::{Kind, Live, Namespace, ObjectId};

/// The objects of one namespace: the cache, or those of a test or a file. It cannot write, and
/// reading it is no I/O, so a function that gets only this is pure.
pub trait Lister: Sync {
    fn json_of(&self, id: &ObjectId) -> Option<Value>;

    /// Sorted by name.
    fn json_of_all(&self, kind: &Kind) -> Vec<Value>;

    /// Whether the cluster has the kind, and the controller watches it.
    fn serves(&self, kind: &Kind) -> bool;

    /// See [`crate::Cluster::as_served`].
    fn as_served(&self, kind: &'static Kind) -> &'static Kind {
        kind
    }

    fn has(&self, id: &ObjectId) -> bool {
        self.json_of(id).is_some()
    }
}

impl dyn Lister + '_ {
    pub fn get<V: View>(&self, id: &ObjectId) -> Option<Live<V>> {
        Some(Live::new(id.kind, self.json_of(id)?))
    }

    /// Sorted by name.
    pub fn list<V: View>(&self, kind: &'static Kind) -> Vec<Live<V>> {
        let all = self.json_of_all(kind).into_iter();
        all.map(|json| Live::new(kind, json)).collect()
    }

    /// An entry of a Secret or a ConfigMap. The error names what is missing.
    pub fn entry(&self, id: &ObjectId, key: &str) -> anyhow::Result<Vec<u8>> {
        let live = self.get::<()>(id);
        let live = live.with_context(|| format!("{id} does not exist"))?;
        live.entry(key)
            .with_context(|| format!("{id} has no entry {key}"))
    }

    pub fn text(&self, id: &ObjectId, key: &str) -> anyhow::Result<String> {
        String::from_utf8(self.entry(id, key)?)
            .ok()
            .with_context(|| format!("{key} of {id} is not UTF-8"))
    }
}

impl Lister for Namespace<'_> {
    fn json_of(&self, id: &ObjectId) -> Option<Value> {
        self.get_json(id)
    }

    fn json_of_all(&self, kind: &Kind) -> Vec<Value> {
        self.list_json(kind)
    }

    fn serves(&self, kind: &Kind) -> bool {
        self.cluster.has(kind)
    }

    fn as_served(&self, kind: &'static Kind) -> &'static Kind {
        self.cluster.as_served(kind)
    }

    fn has(&self, id: &ObjectId) -> bool {
        Namespace::has(self, id)
    }
}

/// A namespace that has these objects, in a cluster that serves every kind.
impl Lister for BTreeMap<ObjectId, Value> {
    fn json_of(&self, id: &ObjectId) -> Option<Value> {
        self.get(id).cloned()
    }

    fn json_of_all(&self, kind: &Kind) -> Vec<Value> {
        let all = self.iter().filter(|(id, _)| id.kind == kind);
        all.map(|(_, object)| object.clone()).collect()
    }

    fn serves(&self, _: &Kind) -> bool {
        true
    }
}
