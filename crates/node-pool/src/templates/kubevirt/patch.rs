//! A user's JSON patch (RFC 6902) of the virtual machine template.

use hostplane_engine::Blocked;
use json_patch::PatchOperation;
use serde_json::{Map, Value};

const MAX_OPERATIONS: usize = 256;
const MAX_PATH_DEPTH: usize = 32;
/// `copy` can double a document with every operation.
const MAX_BYTES: usize = 256 * 1024;
const MAX_DEPTH: usize = 64;

/// As in HyperShift, and unlike the RFC, `add` makes the parents that its path lacks.
pub fn apply(document: &mut Value, patch: &str) -> Result<(), Blocked> {
    // Objects first: admission finds the paths by their keys, and serde would take a list too.
    let operations: Vec<PatchOperation> = serde_json::from_str::<Vec<Map<String, Value>>>(patch)
        .and_then(|objects| serde_json::from_value(objects.into()))
        .map_err(|error| Blocked::invalid(error).about("not a JSON patch"))?;
    if operations.len() > MAX_OPERATIONS {
        return Err(Blocked::invalid(format!(
            "a patch can have at most {MAX_OPERATIONS} operations"
        )));
    }
    for (index, operation) in operations.into_iter().enumerate() {
        apply_one(document, operation)
            .map_err(|fault| fault.about(format!("operation {index}")))?;
    }
    Ok(())
}

fn apply_one(document: &mut Value, operation: PatchOperation) -> Result<(), Blocked> {
    let path = operation.path().to_owned();
    if path.count() > MAX_PATH_DEPTH {
        return Err(Blocked::invalid(format!(
            "a path can have at most {MAX_PATH_DEPTH} parts"
        )));
    }
    if matches!(operation, PatchOperation::Add(_)) {
        add_parents(
            document,
            &Vec::from_iter(path.tokens().map(|token| token.decoded().into_owned())),
        );
    }
    json_patch::patch(document, &[operation])
        .map_err(|error| Blocked::invalid(error.kind).about(&path))?;
    if depth(document) > MAX_DEPTH || document.to_string().len() > MAX_BYTES {
        return Err(Blocked::invalid(format!(
            "the template grows past {} KiB or {MAX_DEPTH} levels",
            MAX_BYTES / 1024
        )));
    }
    Ok(())
}

fn add_parents(value: &mut Value, path: &[String]) {
    let [key, next, ..] = path else { return };
    let empty = if next == "-" || next.parse::<usize>().is_ok() {
        Value::Array(Vec::new())
    } else {
        Map::new().into()
    };
    let child = match (value, key.parse::<usize>()) {
        (Value::Object(fields), _) => Some(fields.entry(key).or_insert(empty)),
        (Value::Array(items), Ok(index)) => {
            if index == items.len() {
                items.push(empty);
            }
            items.get_mut(index)
        }
        _ => None,
    };
    if let Some(child) = child {
        add_parents(child, &path[1..]);
    }
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn patched(patch: Value) -> Result<Value, String> {
        let mut document = json!({"a": {"text": "t"}});
        apply(&mut document, &patch.to_string())
            .map(|()| document)
            .map_err(|fault| fault.message)
    }

    #[test]
    fn add_makes_missing_objects_and_lists() {
        let patch = json!([
            {"op": "add", "path": "/a/b~1c/list/-", "value": 1},
            {"op": "add", "path": "/rows/0/cell", "value": 2},
            {"op": "remove", "path": "/a/text"},
        ]);
        assert_eq!(
            patched(patch),
            Ok(json!({"a": {"b/c": {"list": [1]}}, "rows": [{"cell": 2}]}))
        );
    }

    #[test]
    fn a_failed_operation_is_named_by_place_and_path() {
        for (op, path) in [
            ("replace", "/missing"),
            ("add", "/a/text/below"),
            ("add", "/rows/4000000000/cell"),
        ] {
            let problem = patched(json!([{"op": op, "path": path, "value": 1}])).unwrap_err();
            assert!(
                problem.starts_with(&format!("operation 0: {path}: ")),
                "{problem}"
            );
        }
    }

    #[test]
    fn a_patch_cannot_grow_the_template_without_bound() {
        let doubling =
            (0..60).map(|step| json!({"op": "copy", "from": "/a", "path": format!("/a/{step}")}));
        assert!(patched(doubling.collect()).unwrap_err().contains("256 KiB"));
        let deep = json!([{"op": "add", "path": "/a".repeat(100_000), "value": 1}]);
        assert!(patched(deep).unwrap_err().contains("at most 32 parts"));
    }
}
