//! One object in the cache.

use std::sync::Arc;

use serde_json::Value;

use super::text::{Models, Text};
use crate::drift::{Digest, digest_of};
use crate::object::Fields;
use crate::{Kind, hash, kinds, ownership};

/// `NAMESPACE/NAME`.
pub(super) type Address = Arc<str>;

#[derive(Clone)]
pub struct Entry {
    pub(super) address: Address,
    pub(super) json: Text,
    /// The sorted hashes of all that could be a name in it. Only indexed kinds have them.
    pub(super) words: Option<Box<[u32]>>,
    pub(super) version: u64,
    /// Of everything that an apply can change.
    pub(super) content: Digest,
    pub(super) is_unannounced: bool,
    pub(super) is_apart: bool,
    /// Its status has not caught up with its spec, or it is being deleted.
    pub is_behind: bool,
    pub has_foreign_content: bool,
    /// The desired state of which this content is the server's reading. A webhook or the server's
    /// own spelling can make the two differ for good, and applying again would not help.
    pub applied: Option<Digest>,
}

/// HyperShift's CRDs keep it only in the conditions.
fn observed_generation(status: &Value) -> Option<u64> {
    let of = |report: &Value| report["observedGeneration"].as_u64();
    of(status)
        .or_else(|| status["conditions"].items().iter().filter_map(of).max())
        .or(status.is_null().then_some(0))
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
        let observed = observed_generation(&object["status"]);
        Self {
            is_behind: object.is_being_deleted()
                || observed.is_some_and(|observed| observed < metadata["generation"].count()),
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

    pub(super) fn pack(&mut self, models: &mut Models) {
        let (namespace, name) = self.address.split_once('/').unwrap_or_default();
        self.json.pack(models.suiting(namespace, name));
    }

    pub(super) fn inherit(&mut self, earlier: Option<&Self>) {
        let same = earlier.filter(|earlier| earlier.content == self.content);
        self.applied = self.applied.or(same.and_then(|earlier| earlier.applied));
    }
}

pub(super) fn address(namespace: &str, name: &str) -> String {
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
