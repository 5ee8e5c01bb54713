//! What a pure planning function returns.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::Context;
use jiff::Timestamp;

use crate::{Blocked, Data, Desired, Live, Manifest, Namespace, ObjectId, kinds, object};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ComponentName(pub &'static str);

impl fmt::Display for ComponentName {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.0)
    }
}

/// Objects that are written together, once the components that they need are ready.
pub struct Component {
    pub name: ComponentName,
    pub needs: Vec<ComponentName>,
    /// While it is set, nothing is written. A fault is reported even while a need is unmet.
    pub blocked: Option<Blocked>,
    /// In the order of writing.
    pub objects: Vec<Object>,
    /// What the component has under other settings. Nothing else is ever pruned.
    pub unwanted: Vec<ObjectId>,
    /// Steps on objects that have other writers. They are taken once every component is written.
    pub actions: Vec<Desired>,
}

impl Component {
    pub fn new(name: ComponentName) -> Self {
        Self {
            name,
            needs: Vec::new(),
            blocked: None,
            actions: Vec::new(),
            objects: Vec::new(),
            unwanted: Vec::new(),
        }
    }

    pub fn add(&mut self, object: impl Into<Object>) {
        self.objects.push(object.into());
    }

    /// Holds it back for something outside the plan. `what` completes "waiting for ...". A fault
    /// that it already has matters more, and stays.
    pub fn wait_for(&mut self, what: impl fmt::Display) {
        if self.blocked.as_ref().is_none_or(Blocked::is_waiting) {
            self.blocked = Some(Blocked::waiting(what));
        }
    }

    pub fn manifests(&self) -> impl Iterator<Item = &Manifest> {
        self.objects.iter().filter_map(|object| match object {
            Object::Manifest(manifest) => Some(manifest),
            _ => None,
        })
    }

    pub fn manifests_mut(&mut self) -> impl Iterator<Item = &mut Manifest> {
        self.objects.iter_mut().filter_map(|object| match object {
            Object::Manifest(manifest) => Some(manifest),
            _ => None,
        })
    }

    pub fn workload(&self) -> Option<&ObjectId> {
        self.objects
            .iter()
            .map(Object::id)
            .find(|id| kinds::WORKLOADS.contains(&id.kind))
    }
}

pub enum Object {
    Manifest(Manifest),
    Derived(Derived),
    Key(Key),
}

impl Object {
    pub fn id(&self) -> &ObjectId {
        match self {
            Self::Manifest(Manifest { id, .. })
            | Self::Derived(Derived { id, .. })
            | Self::Key(Key { id, .. }) => id,
        }
    }
}

/// A Secret or ConfigMap that follows from other objects, and so can be made again.
pub struct Derived {
    pub id: ObjectId,
    pub labels: BTreeMap<String, String>,
    /// It describes data that outlives the owner.
    pub outlives_owner: bool,
    pub recipe: Box<dyn Recipe>,
}

pub trait Recipe: Send + Sync {
    /// The entries that the object should have. While `current` is good, they must be equal to it.
    fn derive(&self, current: &Data, inputs: &Inputs) -> anyhow::Result<Data>;

    /// What goes with the entries that were derived.
    fn marks(&self, _entries: &Data, _inputs: &Inputs) -> anyhow::Result<Marks> {
        Ok(Marks::default())
    }

    /// Whether `live` is another writer's, and must be deleted to make room.
    fn supersedes(&self, _live: &Live) -> bool {
        false
    }

    fn supply(&self) -> Option<Supply> {
        None
    }
}

/// What a generated object has beside its entries.
#[derive(Default)]
pub struct Marks {
    /// For a new Secret. One that exists keeps its type, which only deleting it could change.
    pub secret_type: Option<&'static str>,
    pub annotations: BTreeMap<&'static str, String>,
    pub labels: BTreeMap<&'static str, &'static str>,
}

/// Something slow to make, of which a new object takes one. Other threads make it ahead.
#[derive(Clone, Copy)]
pub struct Supply {
    /// Is told how many are needed in all.
    pub order: fn(usize),
    /// None is ready, and one soon will be.
    pub is_pending: fn() -> bool,
}

/// A Secret that cannot be made again. It is created once, and its data never changes.
pub struct Key {
    pub id: ObjectId,
    /// It protects data that outlives the owner, so it must too.
    pub outlives_owner: bool,
    pub recipe: Box<dyn KeyRecipe>,
}

pub trait KeyRecipe: Send + Sync {
    fn make(&self, inputs: &Inputs) -> anyhow::Result<Data>;
    fn check(&self, current: &Data) -> anyhow::Result<()>;

    /// Only a new Secret gets them.
    fn marks(&self, _entries: &Data) -> Marks {
        Marks::default()
    }

    fn supply(&self) -> Option<Supply> {
        None
    }
}

/// What a recipe may read.
pub struct Inputs<'a> {
    pub(crate) namespace: Namespace<'a>,
    pub now: Timestamp,
}

impl Inputs<'_> {
    pub fn data(&self, id: &ObjectId) -> anyhow::Result<Data> {
        Ok(object::data(
            id.kind,
            &self
                .namespace
                .get_json(id)
                .with_context(|| format!("{id} is missing"))?,
        ))
    }

    pub fn annotation(&self, id: &ObjectId, key: &str) -> Option<String> {
        object::Fields::annotation(&self.namespace.get_json(id)?, key).map(Into::into)
    }

    pub fn entry(&self, id: &ObjectId, key: &str) -> anyhow::Result<Vec<u8>> {
        self.data(id)?
            .remove(key)
            .with_context(|| format!("{id} has no entry {key}"))
    }
}

impl From<Manifest> for Object {
    fn from(object: Manifest) -> Self {
        Self::Manifest(object)
    }
}

impl From<Derived> for Object {
    fn from(object: Derived) -> Self {
        Self::Derived(object)
    }
}

impl From<Key> for Object {
    fn from(object: Key) -> Self {
        Self::Key(object)
    }
}
