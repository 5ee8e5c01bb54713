//! One object, of which the guest's administrators and operators may own the rest.

use hostplane_api::{hypershift, without_nulls};
use hostplane_engine::object::encode_data;
use hostplane_engine::patch::{is_empty, needed};
use hostplane_engine::{Data, Kind, ObjectId, kinds};
use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    Guest,
    Management,
    /// Where KubeVirt's machines are, which may be the management cluster.
    Infrastructure,
}

pub struct Want {
    pub place: Place,
    pub namespace: String,
    pub id: ObjectId,
    /// It is deleted, if we made it.
    pub is_unwanted: bool,
    pub is_foreign: bool,
    /// A merge patch of the status.
    pub status: Option<Value>,
    /// A merge patch that must always hold.
    fields: Value,
    /// Top-level fields of that which are ours whole.
    whole: &'static str,
    /// Fields that are set while they are empty.
    defaults: Value,
    /// Fields that only a new object gets.
    first: Value,
    /// A field that gets a random secret while it is empty.
    secret: &'static [&'static str],
}

impl Want {
    pub(super) fn new(kind: &'static Kind, namespace: &str, name: &str) -> Self {
        Self {
            place: Place::Guest,
            namespace: namespace.into(),
            id: kind.named(name),
            is_unwanted: false,
            is_foreign: false,
            status: None,
            fields: json!({ "metadata": { "labels": { hypershift!("managed"): "true" } } }),
            whole: "",
            defaults: json!({}),
            first: json!({}),
            secret: &[],
        }
    }

    pub(super) fn global(kind: &'static Kind, name: &str) -> Self {
        Self::new(kind, "", name)
    }

    /// The object `cluster` of its kind.
    pub(super) fn singleton(kind: &'static Kind) -> Self {
        Self::global(kind, "cluster").first(json!({ "spec": {} }))
    }

    /// A Secret or ConfigMap that has these entries and no others.
    pub(super) fn files(
        kind: &'static Kind,
        namespace: &str,
        name: &str,
        entries: &[(&str, &[u8])],
    ) -> Self {
        let data: Data = entries
            .iter()
            .map(|&(key, bytes)| (key.into(), bytes.into()))
            .collect();
        Self::new(kind, namespace, name).exactly("data", encode_data(kind, &data))
    }

    /// The same with the entries of `source`.
    pub(super) fn copy(kind: &'static Kind, namespace: &str, name: &str, source: &Value) -> Self {
        let first = if kind == kinds::SECRET {
            json!({ "type": source["type"] })
        } else {
            json!({})
        };
        Self::new(kind, namespace, name)
            .exactly("data", source["data"].clone())
            .first(first)
    }

    pub(super) fn at(self, place: Place) -> Self {
        Self { place, ..self }
    }

    /// For another program's object, which is neither made nor labelled.
    pub(super) fn only_if_present(self) -> Self {
        Self {
            is_foreign: true,
            fields: json!({}),
            ..self
        }
    }

    /// For one that another program usually makes first.
    pub(super) fn labelled_only_if_new(mut self) -> Self {
        let label = std::mem::replace(&mut self.fields, json!({}));
        self.first(label)
    }

    pub(super) fn unwanted_if(self, is_unwanted: bool) -> Self {
        Self {
            is_unwanted,
            ..self
        }
    }

    /// Null removes a field.
    pub(super) fn holding(mut self, fields: Value) -> Self {
        merge(&mut self.fields, fields);
        self
    }

    pub(super) fn spec(self, fields: Value) -> Self {
        self.holding(json!({ "spec": fields }))
    }

    pub(super) fn label(self, key: &str, value: &str) -> Self {
        self.holding(json!({ "metadata": { "labels": { key: value } } }))
    }

    pub(super) fn annotate(self, key: &str, value: &str) -> Self {
        self.holding(json!({ "metadata": { "annotations": { key: value } } }))
    }

    /// Nobody else has a say in this top-level field.
    pub(super) fn exactly(mut self, whole: &'static str, value: Value) -> Self {
        self.fields[whole] = without_nulls(value);
        Self { whole, ..self }
    }

    pub(super) fn defaults(mut self, fields: Value) -> Self {
        merge(&mut self.defaults, fields);
        self
    }

    pub(super) fn first(mut self, fields: Value) -> Self {
        merge(&mut self.first, fields);
        self
    }

    pub(super) fn secret_at(self, secret: &'static [&'static str]) -> Self {
        Self { secret, ..self }
    }

    pub(super) fn status(self, status: Value) -> Self {
        Self {
            status: Some(status),
            ..self
        }
    }

    /// All that it asks for, to tell whether the plan has changed.
    pub fn summary(&self) -> Value {
        json!([self.fields, self.defaults])
    }

    pub fn has_secret(&self) -> bool {
        !self.secret.is_empty()
    }

    pub fn new_object(&self, secret: &str) -> Value {
        let mut object = self.first.clone();
        merge(&mut object, self.with_defaults(&self.first, secret));
        object["metadata"]["name"] = self.id.name.as_str().into();
        without_nulls(object)
    }

    /// The merge patch that `live` needs, if any.
    pub fn change(&self, live: &Value, secret: &str) -> Option<Value> {
        let mut patch = needed(&self.with_defaults(live, secret), live);
        let (ours, theirs) = (&self.fields[self.whole], &live[self.whole]);
        if ours != theirs && !(is_empty(ours) && is_empty(theirs)) {
            patch.get_or_insert_default()[self.whole] = replacing(ours, theirs);
        }
        patch
    }

    fn with_defaults(&self, live: &Value, secret: &str) -> Value {
        let mut defaults = self.defaults.clone();
        if !self.secret.is_empty() {
            merge(
                &mut defaults,
                self.secret
                    .iter()
                    .rev()
                    .fold(secret.into(), |value, key| json!({ *key: value })),
            );
        }
        let mut wanted = unset(&defaults, live);
        merge(&mut wanted, self.fields.clone());
        wanted
    }
}

/// As a merge patch is applied, except that nulls stay.
pub fn merge(target: &mut Value, patch: Value) {
    match patch {
        Value::Object(fields) if target.is_object() => {
            fields
                .into_iter()
                .for_each(|(key, field)| merge(&mut target[key], field));
        }
        patch => *target = patch,
    }
}

/// Those of `defaults` that are empty in `live`.
fn unset(defaults: &Value, live: &Value) -> Value {
    let field = |(key, default): (&String, &Value)| match default {
        Value::Object(_) => Some((key.clone(), unset(default, &live[key]))),
        _ => is_empty(&live[key]).then(|| (key.clone(), default.clone())),
    };
    defaults
        .as_object()
        .into_iter()
        .flatten()
        .filter_map(field)
        .collect()
}

/// The merge patch that turns `live` into `wanted`.
pub fn replacing(wanted: &Value, live: &Value) -> Value {
    let (Value::Object(fields), Value::Object(present)) = (wanted, live) else {
        return wanted.clone();
    };
    let removed = present.keys().map(|key| (key.clone(), Value::Null));
    removed
        .chain(
            fields
                .iter()
                .map(|(key, field)| (key.clone(), replacing(field, &live[key]))),
        )
        .collect()
}
