//! What is known of one kind, as compact JSON.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::drift::{Digest, digest_of};
use crate::object::Fields;
use crate::{Kind, kinds, ownership};

/// Namespace, then name.
type Address = (String, String);

#[derive(Default)]
pub struct Store {
    entries: BTreeMap<Address, Entry>,
    /// The newest resource version that the watch has delivered.
    seen: u64,
}

pub struct Entry {
    address: Address,
    json: Box<str>,
    version: u64,
    /// Of everything that an apply can change.
    content: Digest,
    is_unannounced: bool,
    pub has_foreign_content: bool,
    /// The desired state of which this content is the server's reading. A webhook or the server's
    /// own spelling can make the two differ for good, and applying again would not help.
    pub applied: Option<Digest>,
}

impl Entry {
    pub fn new(kind: &Kind, mut object: Value) -> Self {
        let has_foreign_content = ownership::has_foreign_content(&object);
        if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) {
            metadata.remove("managedFields");
        }
        if let Some(fields) = object.as_object_mut() {
            // The items of a list come without these.
            fields.insert("apiVersion".into(), kind.api_version().into());
            fields.insert("kind".into(), kind.name.into());
            if kind == kinds::POD {
                fields.remove("spec");
            }
            if let Some(Value::Object(status)) = fields.get_mut("status").filter(|_| kind == kinds::NODE) {
                status.remove("images");
            }
        }
        let metadata = &object["metadata"];
        let content = json!([
            [&metadata["uid"], &metadata["labels"], &metadata["annotations"], &metadata["ownerReferences"]],
            ownership::CONTENT.map(|field| &object[field]),
        ]);
        Self {
            address: (metadata["namespace"].text().into(), object.name().into()),
            version: metadata["resourceVersion"].text().parse().unwrap_or_default(),
            content: digest_of(&content),
            json: object.to_string().into(),
            is_unannounced: false,
            has_foreign_content,
            applied: None,
        }
    }

    pub fn namespace(&self) -> &str {
        &self.address.0
    }

    pub fn name(&self) -> &str {
        &self.address.1
    }

    pub fn object(&self) -> Value {
        serde_json::from_str(&self.json).unwrap_or_default()
    }

    pub fn holds(&self, text: &str) -> bool {
        self.json.contains(text)
    }

    fn inherit(&mut self, earlier: Option<&Self>) {
        let same = earlier.filter(|earlier| earlier.content == self.content);
        self.applied = self.applied.or(same.and_then(|earlier| earlier.applied));
    }
}

impl Store {
    pub fn get(&self, namespace: &str, name: &str) -> Option<&Entry> {
        self.entries.get(&(namespace.into(), name.into()))
    }

    pub fn list<'a>(&'a self, namespace: &'a str) -> impl Iterator<Item = &'a Entry> {
        let onwards = self.entries.range((namespace.to_owned(), String::new())..).map(|(_, entry)| entry);
        onwards.take_while(move |entry| entry.namespace() == namespace)
    }

    pub fn namespaces(&self) -> impl Iterator<Item = &str> {
        self.entries.values().map(Entry::namespace)
    }

    pub fn watched(&mut self, entry: Entry) {
        self.seen = self.seen.max(entry.version);
        self.insert(entry);
    }

    pub fn watched_deletion(&mut self, entry: &Entry) {
        self.seen = self.seen.max(entry.version);
        if self.entries.get(&entry.address).is_some_and(|present| present.version <= entry.version) {
            self.entries.remove(&entry.address);
        }
    }

    /// Tells `changed` of each object that came, changed or went since the last list.
    pub fn listed(&mut self, entries: Vec<Entry>, mut changed: impl FnMut(&Entry)) {
        let mut earlier = std::mem::take(self).entries;
        for mut entry in entries {
            let before = earlier.remove(&entry.address);
            // Our own answers are in the cache before any watch has told of them.
            if before.as_ref().is_none_or(|before| before.version != entry.version || before.is_unannounced) {
                changed(&entry);
            }
            entry.inherit(before.as_ref());
            self.watched(entry);
        }
        earlier.values().for_each(changed);
    }

    /// Takes in the answer to a request, so that the next read need not wait for the watch. If the
    /// watch is already past it, the object may since have been deleted, and is not brought back.
    pub fn answered(&mut self, entry: Entry) {
        if entry.version >= self.seen || self.entries.contains_key(&entry.address) {
            self.insert(Entry { is_unannounced: true, ..entry });
        }
    }

    pub fn forget(&mut self, namespace: &str, name: &str) {
        self.entries.remove(&(namespace.into(), name.into()));
    }

    fn insert(&mut self, mut entry: Entry) {
        match self.entries.get_mut(&entry.address) {
            Some(present) if present.version > entry.version => present.inherit(Some(&entry)),
            present => {
                entry.inherit(present.as_deref());
                self.entries.insert(entry.address.clone(), entry);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(version: u64, value: &str) -> Entry {
        let metadata = json!({ "namespace": "n", "name": "a", "resourceVersion": version.to_string() });
        Entry::new(kinds::CONFIG_MAP, json!({ "metadata": metadata, "data": { "key": value } }))
    }

    #[test]
    fn a_late_watch_event_does_not_undo_a_write() {
        let mut store = Store::default();
        store.answered(entry(5, "new"));
        store.watched(entry(3, "old"));
        store.watched_deletion(&entry(4, "old"));
        assert_eq!(store.get("n", "a").unwrap().object()["data"]["key"], "new");
    }

    #[test]
    fn a_late_answer_does_not_bring_back_a_deleted_object() {
        let mut store = Store::default();
        store.watched(entry(5, "x"));
        store.watched_deletion(&entry(6, "x"));
        store.answered(entry(5, "x"));
        assert!(store.get("n", "a").is_none());
    }

    #[test]
    fn an_apply_is_remembered_until_the_content_changes() {
        let mut store = Store::default();
        store.watched(entry(6, "x"));
        store.answered(Entry { applied: Some([1; 32]), ..entry(5, "x") });
        store.listed(vec![entry(7, "x")], |_| {});
        assert_eq!(store.get("n", "a").unwrap().applied, Some([1; 32]));
        store.watched(entry(8, "edited"));
        assert_eq!(store.get("n", "a").unwrap().applied, None);
    }
}
