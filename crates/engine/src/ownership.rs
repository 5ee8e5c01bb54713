//! Fields that other managers set.
//!
//! Server-side apply leaves such a field alone, so one that `kubectl edit` or an earlier operator
//! added would stay for good. Once it is recorded as ours, the next apply removes it.

use serde_json::{Map, Value, json};

use crate::object::Fields;
use crate::{Live, Patch};

pub const MANAGER: &str = "hostplane";

/// Labels, annotations and finalizers are shared with others. The content is ours alone.
pub const CONTENT: [&str; 8] = [
    "spec",
    "data",
    "binaryData",
    "rules",
    "subjects",
    "subsets",
    "endpoints",
    "ports",
];

/// Parts of the content that are left to others.
const LEFT_ALONE: [&[&str]; 5] = [
    // `kubectl rollout restart` would restart twice if this were taken away again.
    &[
        "f:spec",
        "f:template",
        "f:metadata",
        "f:annotations",
        "f:kubectl.kubernetes.io/restartedAt",
    ],
    // Load balancer controllers write these into a Service, and would write them again.
    &["f:spec", "f:loadBalancerIP"],
    &["f:spec", "f:loadBalancerClass"],
    &["f:spec", "f:externalIPs"],
    // A Route's host cannot be removed. Where the plan names one, the apply sets it anyway.
    &["f:spec", "f:host"],
];

pub fn has_foreign_content(object: &Value) -> bool {
    object["metadata"]["managedFields"]
        .items()
        .iter()
        .any(is_foreign)
}

/// Whether anybody but Hostplane has written to its content. The cache drops what this needs.
pub fn is_written_by_others(fetched: &Value) -> bool {
    fetched["metadata"]["managedFields"]
        .items()
        .iter()
        .any(|entry| entry["manager"] != MANAGER && is_foreign(entry))
}

/// The object's `managedFields`, with all foreign content moved to our entry.
pub fn taken_over(object: &Value) -> Vec<Value> {
    moved_to(object, MANAGER)
}

/// After this patch, `manager` can apply the object as if it had always been its only writer.
/// The cache drops what this needs.
pub fn handed_to(fetched: &Live, manager: &str) -> Patch {
    Patch(json!({ "metadata": { "managedFields": moved_to(fetched.json(), manager) } }))
}

fn moved_to(object: &Value, manager: &str) -> Vec<Value> {
    let mut ours = Map::new();
    let mut entries = Vec::new();
    for entry in object["metadata"]["managedFields"].items() {
        let (taken, left) = if is_apply_of(entry, MANAGER) || is_apply_of(entry, manager) {
            (fields_of(entry), Map::new())
        } else {
            divide(entry)
        };
        unite(&mut ours, taken);
        if !left.is_empty() {
            let mut entry = entry.clone();
            entry["fieldsV1"] = left.into();
            entries.push(entry);
        }
    }
    entries.push(json!({
        "manager": manager,
        "operation": "Apply",
        "apiVersion": object["apiVersion"],
        "fieldsType": "FieldsV1",
        "fieldsV1": ours,
    }));
    entries
}

fn is_apply_of(entry: &Value, manager: &str) -> bool {
    entry["manager"] == manager && entry["operation"] == "Apply" && entry["subresource"].is_null()
}

fn is_foreign(entry: &Value) -> bool {
    !is_apply_of(entry, MANAGER) && !divide(entry).0.is_empty()
}

fn fields_of(entry: &Value) -> Map<String, Value> {
    entry["fieldsV1"].as_object().cloned().unwrap_or_default()
}

/// Another manager's fields: those to take, and those to leave.
fn divide(entry: &Value) -> (Map<String, Value>, Map<String, Value>) {
    let mut left = fields_of(entry);
    let mut taken = CONTENT
        .iter()
        .filter_map(|key| left.remove_entry(&format!("f:{key}")))
        .collect();
    for path in LEFT_ALONE {
        unite(&mut left, extract(&mut taken, path));
    }
    (taken, left)
}

/// Moves the field at `path` into a set of its own, and drops parents that then hold nothing.
fn extract(set: &mut Map<String, Value>, path: &[&str]) -> Map<String, Value> {
    let (key, rest) = match path {
        [] => return Map::new(),
        [key] => return set.remove_entry(*key).into_iter().collect(),
        [key, rest @ ..] => (*key, rest),
    };
    let Some(Value::Object(children)) = set.get_mut(key) else {
        return Map::new();
    };
    let extracted = extract(children, rest);
    if extracted.is_empty() {
        return extracted;
    }
    if children.keys().all(|child| child == ".") {
        set.remove(key);
    }
    Map::from_iter([(key.to_owned(), extracted.into())])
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
        let restart = LEFT_ALONE[0]
            .iter()
            .rev()
            .fold(json!({}), |set, key| json!({ *key: set }));
        let labels = json!({ "f:metadata": { "f:labels": { "f:team": {} } } });
        assert!(!has_foreign_content(&managed_by(&[
            ("a", "Update", restart),
            ("b", "Update", labels)
        ])));
    }

    #[test]
    fn foreign_content_moves_to_us_and_foreign_labels_stay() {
        let labels = json!({ "f:labels": { "f:team": {} } });
        let object = managed_by(&[
            (MANAGER, "Apply", json!({ "f:spec": { "f:replicas": {} } })),
            (
                "edit",
                "Update",
                json!({ "f:spec": { "f:paused": {} }, "f:metadata": labels }),
            ),
        ]);
        assert!(has_foreign_content(&object));
        let entries = taken_over(&object);
        assert_eq!(entries[0]["fieldsV1"], json!({ "f:metadata": labels }));
        assert_eq!(
            entries[1]["fieldsV1"],
            json!({ "f:spec": { "f:replicas": {}, "f:paused": {} } })
        );
    }
}
