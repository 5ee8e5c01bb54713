//! The objects in the control plane's namespace, as a plan may read them.

use anyhow::Context;
use hostplane_engine::{Kind, Namespace, ObjectId, object};
use serde_json::Value;

/// The cache, or a test's objects. Reading it is no I/O.
pub trait Live: Sync {
    fn get(&self, id: &ObjectId) -> Option<Value>;
    fn has(&self, id: &ObjectId) -> bool {
        self.get(id).is_some()
    }
    /// Sorted by name.
    fn list(&self, kind: &Kind) -> Vec<Value>;
    /// Whether the management cluster has the kind, and the controller watches it.
    fn serves(&self, kind: &Kind) -> bool;
}

impl dyn Live + '_ {
    /// An entry of a Secret or a ConfigMap. The error names what is missing.
    pub fn entry(&self, id: &ObjectId, key: &str) -> anyhow::Result<Vec<u8>> {
        let live = self
            .get(id)
            .with_context(|| format!("{id} does not exist"))?;
        object::data(id.kind, &live)
            .remove(key)
            .with_context(|| format!("{id} has no entry {key}"))
    }

    pub fn text(&self, id: &ObjectId, key: &str) -> anyhow::Result<String> {
        String::from_utf8(self.entry(id, key)?)
            .ok()
            .with_context(|| format!("{key} of {id} is not UTF-8"))
    }
}

impl Live for Namespace<'_> {
    fn get(&self, id: &ObjectId) -> Option<Value> {
        Namespace::get(self, id)
    }

    fn has(&self, id: &ObjectId) -> bool {
        Namespace::has(self, id)
    }

    fn list(&self, kind: &Kind) -> Vec<Value> {
        Namespace::list(self, kind)
    }

    fn serves(&self, kind: &Kind) -> bool {
        self.cluster.has(kind)
    }
}
