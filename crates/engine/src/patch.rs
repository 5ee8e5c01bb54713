//! JSON merge patches, in which `null` removes a field.

use serde_json::{Map, Value};

use crate::object::Fields;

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
