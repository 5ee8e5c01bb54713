//! What is known of one kind, as compact JSON.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::Arc;

use hostplane_runtime::heap;
use serde_json::Value;

use crate::drift::{Digest, digest_of};
use crate::object::Fields;
use crate::text::{Model, Text};
use crate::{Kind, hash, kinds, ownership};

/// Up to this many objects of a kind are not worth the time that packing them takes.
const FEW: usize = 64;
/// Moving entries apart takes a thread and a walk over the store, so it waits for this many, and for one in [`MOVED_SHARE`].
const FEWEST_MOVED: usize = 256;
const MOVED_SHARE: usize = 32;

/// `NAMESPACE/NAME`.
type Address = Arc<str>;

#[derive(Default)]
pub struct Store {
    entries: BTreeMap<Address, Box<Entry>>,
    /// The newest resource version that the watch has delivered.
    seen: u64,
    model: Model,
    stored_since_move: usize,
}

#[derive(Clone)]
pub struct Entry {
    address: Address,
    json: Text,
    /// The sorted hashes of all that could be a name in it. Only indexed kinds have them.
    words: Option<Box<[u32]>>,
    version: u64,
    /// Of everything that an apply can change.
    content: Digest,
    is_unannounced: bool,
    is_apart: bool,
    pub has_foreign_content: bool,
    /// The desired state of which this content is the server's reading. A webhook or the server's
    /// own spelling can make the two differ for good, and applying again would not help.
    pub applied: Option<Digest>,
}

impl Entry {
    /// Leaves `object` as the cache has it.
    pub fn new(kind: &Kind, object: &mut Value) -> Self {
        let has_foreign_content = ownership::has_foreign_content(object);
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
            if let Some(Value::Object(status)) =
                fields.get_mut("status").filter(|_| kind == kinds::NODE)
            {
                status.remove("images");
            }
        }
        let metadata = &object["metadata"];
        let content = (
            ["uid", "labels", "annotations", "ownerReferences"].map(|field| &metadata[field]),
            ownership::CONTENT.map(|field| &object[field]),
        );
        Self {
            address: address(object.namespace(), object.name()).into(),
            version: metadata["resourceVersion"]
                .text()
                .parse()
                .unwrap_or_default(),
            content: digest_of(&content),
            words: None,
            json: Text::Plain(object.to_string().into()),
            is_unannounced: false,
            is_apart: false,
            has_foreign_content,
            applied: None,
        }
    }

    pub fn indexed(self, object: &Value) -> Self {
        let words = Some(words_of(object));
        Self { words, ..self }
    }

    pub fn namespace(&self) -> &str {
        self.address.split_once('/').unwrap_or_default().0
    }

    pub fn name(&self) -> &str {
        self.address.split_once('/').unwrap_or_default().1
    }

    pub fn object(&self) -> Value {
        serde_json::from_str(&self.json.read()).unwrap_or_default()
    }

    pub fn holds(&self, text: &str) -> bool {
        self.json.read().contains(text)
    }

    /// It may say yes of an object that does not.
    pub fn names(&self, name: &str) -> bool {
        match &self.words {
            Some(words) => words.binary_search(&hash::number(name.as_bytes())).is_ok(),
            None => self.holds(name),
        }
    }

    fn inherit(&mut self, earlier: Option<&Self>) {
        let same = earlier.filter(|earlier| earlier.content == self.content);
        self.applied = self.applied.or(same.and_then(|earlier| earlier.applied));
    }
}

fn address(namespace: &str, name: &str) -> String {
    [namespace, name].join("/")
}

fn words_of(object: &Value) -> Box<[u32]> {
    let (mut words, mut unread) = (Vec::new(), vec![object]);
    while let Some(value) = unread.pop() {
        match value {
            Value::Object(fields) => unread.extend(fields.values()),
            Value::Array(items) => unread.extend(items),
            _ => {
                let parts = value
                    .text()
                    .split(|c: char| !c.is_ascii_alphanumeric() && c != '-' && c != '.');
                words.extend(parts.map(|word| hash::number(word.as_bytes())));
            }
        }
    }
    words.sort_unstable();
    words.dedup();
    words.as_slice().into()
}

impl Store {
    pub fn get(&self, namespace: &str, name: &str) -> Option<&Entry> {
        self.entries
            .get(&*address(namespace, name))
            .map(Box::as_ref)
    }

    pub fn list(&self, namespace: &str) -> impl Iterator<Item = &Entry> {
        // `0` is the character after `/`.
        let (first, beyond) = (address(namespace, ""), [namespace, "0"].concat());
        let bounds = (Bound::Included(&*first), Bound::Excluded(&*beyond));
        self.entries
            .range::<str, _>(bounds)
            .map(|(_, entry)| &**entry)
    }

    pub fn namespaces(&self) -> impl Iterator<Item = &str> {
        self.entries.values().map(|entry| entry.namespace())
    }

    pub fn watched(&mut self, entry: Entry) {
        self.seen = self.seen.max(entry.version);
        self.insert(entry);
    }

    pub fn watched_deletion(&mut self, entry: &Entry) {
        self.seen = self.seen.max(entry.version);
        if self
            .entries
            .get(&entry.address)
            .is_some_and(|present| present.version <= entry.version)
        {
            self.entries.remove(&entry.address);
        }
    }

    /// Tells `changed` of each object that came, changed or went since the last list.
    pub fn listed(&mut self, listing: Self, mut changed: impl FnMut(&Entry)) {
        let mut earlier = std::mem::replace(self, listing).entries;
        for entry in self.entries.values_mut() {
            let before = earlier.remove(&entry.address);
            // Our own answers are in the cache before any watch has told of them.
            if before
                .as_ref()
                .is_none_or(|before| before.version != entry.version || before.is_unannounced)
            {
                changed(entry);
            }
            entry.inherit(before.as_deref());
        }
        earlier.values().for_each(|entry| changed(entry));
    }

    /// The next list tells of every object.
    pub fn announce_again(&mut self) {
        for entry in self.entries.values_mut() {
            entry.is_unannounced = true;
        }
    }

    /// Takes in the answer to a request, so that the next read need not wait for the watch. If the
    /// watch is already past it, the object may since have been deleted, and is not brought back.
    pub fn answered(&mut self, entry: Entry) {
        if entry.version >= self.seen || self.entries.contains_key(&entry.address) {
            self.insert(Entry {
                is_unannounced: true,
                ..entry
            });
        }
    }

    pub fn forget(&mut self, namespace: &str, name: &str) {
        self.entries.remove(&*address(namespace, name));
    }

    fn insert(&mut self, mut entry: Entry) {
        let is_large = self.entries.len() >= FEW;
        let present = self.entries.get_mut(&entry.address);
        match present {
            Some(present) if present.version > entry.version => {
                return present.inherit(Some(&entry));
            }
            // The watch tells of what an answer has brought already.
            Some(present) if present.version == entry.version && entry.version > 0 => {
                present.applied = entry.applied.or(present.applied);
                present.is_unannounced = entry.is_unannounced;
                return;
            }
            _ => {}
        }
        if is_large {
            entry.json.pack(&mut self.model);
            self.stored_since_move += 1;
        }
        if let Some(present) = present {
            entry.inherit(Some(present));
            **present = Entry {
                address: present.address.clone(),
                ..entry
            };
        } else {
            self.entries.insert(entry.address.clone(), entry.into());
        }
        if self.stored_since_move >= FEWEST_MOVED.max(self.entries.len() / MOVED_SHARE) {
            self.compact();
        }
    }

    /// Moves the entries of a large store that still wait for it, and packs those that came while
    /// it was small. True if there were any.
    pub fn compact(&mut self) -> bool {
        let has_any = self.stored_since_move > 0;
        if has_any {
            for entry in self.entries.values_mut().filter(|entry| !entry.is_apart) {
                entry.json.pack(&mut self.model);
            }
            self.move_apart();
        }
        has_any
    }

    /// Entries outlive the passes that store them. Left where they were made, they would cut the
    /// heap into so many holes that each allocation of each pass gets slower as the fleet grows.
    fn move_apart(&mut self) {
        self.stored_since_move = 0;
        // The originals are freed on this thread; on the other, the next copy would take their place.
        let _originals = heap::apart(|| {
            let mut originals = Vec::new();
            let moved = std::mem::take(&mut self.entries)
                .into_values()
                .map(|mut entry| {
                    if !entry.is_apart {
                        let copy = Entry {
                            address: (*entry.address).into(),
                            is_apart: true,
                            ..Entry::clone(&entry)
                        };
                        originals.push(std::mem::replace(&mut entry, copy.into()));
                    }
                    (entry.address.clone(), entry)
                });
            self.entries = moved.collect();
            originals
        });
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn entry(version: u64, value: &str) -> Entry {
        let metadata =
            json!({ "namespace": "n", "name": "a", "resourceVersion": version.to_string() });
        Entry::new(
            kinds::CONFIG_MAP,
            &mut json!({ "metadata": metadata, "data": { "key": value } }),
        )
    }

    #[test]
    fn a_large_store_is_packed_and_reads_the_same() {
        let object = |namespace: &str, number: usize| {
            let metadata = json!({ "namespace": namespace, "name": format!("{number:03}") });
            json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": { "key": "é".repeat(200) } })
        };
        let mut store = Store::default();
        for namespace in ["n-a", "n", "n0"] {
            (0..FEW).for_each(|number| {
                store.watched(Entry::new(
                    kinds::CONFIG_MAP,
                    &mut object(namespace, number),
                ))
            });
        }
        assert!(
            store
                .list("n")
                .all(|entry| matches!(entry.json, Text::Packed { .. }) && entry.holds("éé"))
        );
        assert!(
            store
                .list("n")
                .map(Entry::object)
                .eq((0..FEW).map(|number| object("n", number)))
        );
    }

    #[test]
    fn entries_that_were_moved_apart_keep_all_they_knew() {
        let pool = |number: usize, version: usize| {
            let metadata = json!({ "namespace": "n", "name": format!("{number:04}"), "resourceVersion": version.to_string() });
            let mut object =
                json!({ "metadata": metadata, "spec": { "clusterName": format!("c{version}") } });
            Entry {
                applied: Some([1; 32]),
                ..Entry::new(kinds::NODE_POOL, &mut object)
            }
        };
        let (mut store, size) = (Store::default(), 3 * FEWEST_MOVED);
        (0..2 * size).for_each(|step| store.watched(pool(step % size, step + 1)));
        assert!(store.list("n").filter(|entry| !entry.is_apart).count() < FEWEST_MOVED);
        assert_eq!(store.list("n").count(), size);
        for (number, entry) in store.list("n").enumerate() {
            let version = size + number + 1;
            assert_eq!(entry.object(), pool(number, version).object());
            assert!(entry.names(&format!("c{version}")) && entry.applied == Some([1; 32]));
        }
    }

    #[test]
    fn a_compacted_store_holds_nothing_plain_or_unmoved_unless_it_is_small() {
        let mut store = Store::default();
        let object = |number: usize| {
            let metadata = json!({ "namespace": "n", "name": format!("{number:03}") });
            json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": { "key": "a".repeat(200) } })
        };
        (0..FEW)
            .for_each(|number| store.watched(Entry::new(kinds::CONFIG_MAP, &mut object(number))));
        assert!(!store.compact());
        store.watched(Entry::new(kinds::CONFIG_MAP, &mut object(FEW)));
        assert!(store.compact() && !store.compact());
        let is_compact =
            |entry: &Entry| entry.is_apart && matches!(entry.json, Text::Packed { .. });
        assert!(store.list("n").all(is_compact));
        assert!(store.list("n").map(Entry::object).eq((0..=FEW).map(object)));
    }

    #[test]
    fn a_name_is_found_in_a_field_and_in_an_annotations_list() {
        let metadata = json!({ "annotations": { "mounts": "secret/a.b\nconfigmap/c-d:/etc" } });
        let mut object =
            json!({ "metadata": metadata, "spec": { "config": [{ "name": "pull-secret" }] } });
        let entry = Entry::new(kinds::HOSTED_CLUSTER, &mut object).indexed(&object);
        assert!(
            ["a.b", "c-d", "pull-secret"]
                .iter()
                .all(|name| entry.names(name))
        );
        assert!(!entry.names("pull"));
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
        store.answered(Entry {
            applied: Some([1; 32]),
            ..entry(5, "x")
        });
        let mut listing = Store::default();
        listing.watched(entry(7, "x"));
        store.listed(listing, |_| {});
        assert_eq!(store.get("n", "a").unwrap().applied, Some([1; 32]));
        store.watched(entry(8, "edited"));
        assert_eq!(store.get("n", "a").unwrap().applied, None);
    }
}
