//! Writing to objects that have other writers.
//!
//! A plan for one holds our fields alone, with `null` for one that must be absent, and only what differs is sent.

use anyhow::Context;
use serde_json::{Map, Value, json};

use crate::object::Fields;
use crate::{Kind, Namespace, RequestError};

/// Creates the object, or patches `live`. Returns it as it now is.
pub async fn ensure(
    namespace: Namespace<'_>,
    kind: &'static Kind,
    name: &str,
    live: Option<&Value>,
    wanted: &Value,
) -> anyhow::Result<Value> {
    if let Some(live) = live {
        return converge(namespace, kind, live, wanted).await;
    }
    let mut object = hostplane_api::without_nulls(wanted.clone());
    object["metadata"]["name"] = name.into();
    let id = kind.named(name);
    let created = namespace
        .create(kind, object)
        .await
        .with_context(|| format!("cannot create {id}"))?;
    tracing::info!(object = %id, "created");
    Ok(created)
}

pub async fn converge(
    namespace: Namespace<'_>,
    kind: &'static Kind,
    live: &Value,
    wanted: &Value,
) -> anyhow::Result<Value> {
    let Some(patch) = needed(wanted, live) else {
        return Ok(live.clone());
    };
    let id = kind.named(live.name());
    let patched = namespace
        .patch(kind, live, patch)
        .await
        .with_context(|| format!("cannot update {id}"))?;
    tracing::info!(object = %id, "updated");
    Ok(patched)
}

pub async fn delete(
    namespace: Namespace<'_>,
    kind: &'static Kind,
    live: &Value,
) -> anyhow::Result<()> {
    if !live.is_being_deleted() {
        let id = kind.named(live.name());
        namespace
            .delete(kind, live)
            .await
            .with_context(|| format!("cannot delete {id}"))?;
        tracing::info!(object = %id, "deleted");
    }
    Ok(())
}

/// Takes the object from its owners of one kind, so that it is not collected with them.
pub async fn orphan(
    namespace: Namespace<'_>,
    kind: &'static Kind,
    live: &Value,
    owner_kind: &str,
) -> Result<(), RequestError> {
    let owners = live["metadata"]["ownerReferences"].items();
    let others: Vec<_> = owners
        .iter()
        .filter(|owner| owner["kind"] != owner_kind)
        .collect();
    if others.len() < owners.len() {
        namespace
            .patch(
                kind,
                live,
                json!({ "metadata": { "ownerReferences": others } }),
            )
            .await?;
        tracing::info!(object = %kind.named(live.name()), "now outlives its owner");
    }
    Ok(())
}

/// The smallest merge patch after which `live` holds all of `wanted`.
pub fn needed(wanted: &Value, live: &Value) -> Option<Value> {
    match wanted {
        Value::Object(fields) => {
            let differing = fields
                .iter()
                .filter_map(|(key, field)| Some((key.clone(), needed(field, &live[key])?)));
            Some(differing.collect::<Map<_, _>>())
                .filter(|patch| !patch.is_empty())
                .map(Value::Object)
        }
        Value::Array(items) => {
            let holds = |(wanted, live)| needed(wanted, live).is_none();
            let is_same =
                items.len() == live.items().len() && items.iter().zip(live.items()).all(holds);
            (!is_same).then(|| wanted.clone())
        }
        _ => (wanted != live).then(|| wanted.clone()),
    }
}

/// As a merge patch is applied, except that nulls stay.
pub fn merge(target: &mut Value, patch: Value) {
    match patch {
        Value::Object(fields) if target.is_object() => {
            for (key, field) in fields {
                merge(&mut target[key], field);
            }
        }
        patch => *target = patch,
    }
}

/// The merge patch that turns `live` into `wanted`.
pub fn replacing(wanted: &Value, live: &Value) -> Value {
    let (Value::Object(fields), Value::Object(present)) = (wanted, live) else {
        return wanted.clone();
    };
    let removed = present.keys().map(|key| (key.clone(), Value::Null));
    let replaced = |(key, field): (&String, &Value)| (key.clone(), replacing(field, &live[key]));
    removed.chain(fields.iter().map(replaced)).collect()
}

/// A plan for a map in which every key that `is_ours` and is not in `wanted` must go.
pub fn exactly(wanted: Map<String, Value>, live: &Value, is_ours: impl Fn(&str) -> bool) -> Value {
    let keys = live.as_object().into_iter().flat_map(Map::keys);
    keys.filter(|key| is_ours(key))
        .map(|key| (key.clone(), Value::Null))
        .chain(wanted)
        .collect()
}

/// Whether Go would write this for a field that nobody set.
pub fn is_empty(value: &Value) -> bool {
    match value {
        Value::Object(fields) => fields.values().all(is_empty),
        Value::Array(items) => items.is_empty(),
        other => other.is_null() || other == "",
    }
}

pub fn without_empty_fields(value: &Value) -> Value {
    match value {
        Value::Object(fields) => {
            let present = fields.iter().filter(|(_, field)| !is_empty(field));
            present
                .map(|(key, field)| (key.clone(), without_empty_fields(field)))
                .collect()
        }
        Value::Array(items) => items.iter().map(without_empty_fields).collect(),
        other => other.clone(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_our_fields_that_differ_are_sent() {
        let live =
            json!({ "spec": { "a": 1, "b": 2, "theirs": 3, "list": [{ "x": 1, "default": 2 }] } });
        let settled =
            json!({ "spec": { "a": 1, "absent": null, "list": [{ "x": 1 }] }, "labels": {} });
        assert_eq!(needed(&settled, &live), None);
        let changed = json!({ "spec": { "a": 1, "b": null, "blank": "", "list": [] } });
        assert_eq!(
            needed(&changed, &live),
            Some(json!({ "spec": { "b": null, "blank": "", "list": [] } }))
        );
    }
}
