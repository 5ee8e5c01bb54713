//! Fields that other managers set.
//!
//! Server-side apply leaves such a field alone, so one that `kubectl edit` or an earlier operator
//! added would stay for good. Once it is recorded as ours, the next apply removes it.

use serde_json::{Map, Value, json};

use crate::object::Fields;

pub const MANAGER: &str = "hostplane";

/// Labels, annotations and finalizers are shared with others. The content is ours alone.
const CONTENT: [&str; 3] = ["f:spec", "f:data", "f:binaryData"];

/// `kubectl rollout restart` would restart twice if this were taken away again.
const RESTART_REQUEST: [&str; 5] =
    ["f:spec", "f:template", "f:metadata", "f:annotations", "f:kubectl.kubernetes.io/restartedAt"];

pub fn has_foreign_content(object: &Value) -> bool {
    object["metadata"]["managedFields"].items().iter().any(is_foreign)
}

/// The object's `managedFields`, with all foreign content moved to our entry.
pub fn taken_over(object: &Value) -> Vec<Value> {
    let mut ours = Map::new();
    let mut entries = Vec::new();
    for entry in object["metadata"]["managedFields"].items() {
        let mut fields = entry["fieldsV1"].as_object().cloned().unwrap_or_default();
        if is_ours(entry) {
            unite(&mut ours, std::mem::take(&mut fields));
        } else if is_foreign(entry) {
            unite(&mut ours, CONTENT.iter().filter_map(|key| fields.remove_entry(*key)).collect());
        }
        if !fields.is_empty() {
            let mut entry = entry.clone();
            entry["fieldsV1"] = fields.into();
            entries.push(entry);
        }
    }
    entries.push(json!({
        "manager": MANAGER,
        "operation": "Apply",
        "apiVersion": object["apiVersion"],
        "fieldsType": "FieldsV1",
        "fieldsV1": ours,
    }));
    entries
}

fn is_ours(entry: &Value) -> bool {
    entry["manager"] == MANAGER && entry["operation"] == "Apply" && entry["subresource"].is_null()
}

fn is_foreign(entry: &Value) -> bool {
    let fields = &entry["fieldsV1"];
    let owns =
        |key: &&str| fields.get(*key).is_some_and(|set| !is_restart_request(key, set, &RESTART_REQUEST));
    !is_ours(entry) && CONTENT.iter().any(owns)
}

fn is_restart_request(key: &str, set: &Value, path: &[&str]) -> bool {
    path.split_first().is_some_and(|(expected, rest)| {
        let mut children = set.as_object().into_iter().flatten();
        key == *expected && children.all(|(key, set)| key == "." || is_restart_request(key, set, rest))
    })
}

fn unite(into: &mut Map<String, Value>, from: Map<String, Value>) {
    for (key, set) in from {
        match (into.get_mut(&key), set) {
            (Some(Value::Object(present)), Value::Object(set)) => unite(present, set),
            (_, set) => drop(into.insert(key, set)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn managed_by(entries: &[(&str, &str, Value)]) -> Value {
        let entries: Vec<_> = entries
            .iter()
            .map(|(manager, operation, fields)| {
                json!({ "manager": manager, "operation": operation, "fieldsV1": fields })
            })
            .collect();
        json!({ "apiVersion": "apps/v1", "metadata": { "managedFields": entries } })
    }

    #[test]
    fn labels_and_a_restart_request_are_not_foreign_content() {
        let restart = RESTART_REQUEST.iter().rev().fold(json!({}), |set, key| json!({ *key: set }));
        let labels = json!({ "f:metadata": { "f:labels": { "f:team": {} } } });
        assert!(!has_foreign_content(&managed_by(&[("a", "Update", restart), ("b", "Update", labels)])));
    }

    #[test]
    fn foreign_content_moves_to_us_and_foreign_labels_stay() {
        let labels = json!({ "f:labels": { "f:team": {} } });
        let object = managed_by(&[
            (MANAGER, "Apply", json!({ "f:spec": { "f:replicas": {} } })),
            ("edit", "Update", json!({ "f:spec": { "f:paused": {} }, "f:metadata": labels })),
        ]);
        assert!(has_foreign_content(&object));
        let entries = taken_over(&object);
        assert_eq!(entries[0]["fieldsV1"], json!({ "f:metadata": labels }));
        assert_eq!(entries[1]["fieldsV1"], json!({ "f:spec": { "f:replicas": {}, "f:paused": {} } }));
    }
}
