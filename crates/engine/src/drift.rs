//! Telling whether a live object still is what was planned.

use aws_lc_rs::digest::{SHA256, digest};
use serde::Serialize;
use serde_json::Value;

use crate::object::Fields;

pub type Digest = [u8; 32];

/// Equal values have equal digests, because object keys are kept sorted.
pub fn digest_of(value: &impl Serialize) -> Digest {
    digest(&SHA256, &serde_json::to_vec(value).unwrap_or_default())
        .as_ref()
        .try_into()
        .unwrap_or_default()
}

/// The path of the first part of `wanted` that `live` lacks. What the server added does not count.
pub fn first_difference(wanted: &Value, live: &Value) -> Option<String> {
    match wanted {
        Value::Object(fields) => fields.iter().find_map(|(key, field)| {
            first_difference(field, &live[key]).map(|rest| format!(".{key}{rest}"))
        }),
        Value::Array(items) if items.len() == live.items().len() => {
            items.iter().enumerate().find_map(|(i, item)| {
                first_difference(item, &live[i]).map(|rest| format!("[{i}]{rest}"))
            })
        }
        // Go leaves zero values out.
        _ if live.is_null() && (wanted == "" || *wanted == false || *wanted == 0) => None,
        _ => (wanted != live).then(String::new),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn defaults_and_omitted_zero_values_are_no_difference() {
        let wanted = json!({ "ports": [{ "port": 1 }], "paused": false, "labels": {}, "args": [] });
        let live = json!({ "ports": [{ "port": 1, "protocol": "TCP" }], "type": "ClusterIP" });
        assert_eq!(first_difference(&wanted, &live), None);
    }

    #[test]
    fn a_changed_value_and_an_added_item_are_found() {
        let wanted = json!({ "spec": { "ports": [{ "port": 1 }] } });
        let changed = json!({ "spec": { "ports": [{ "port": 2 }] } });
        let longer = json!({ "spec": { "ports": [{ "port": 1 }, { "port": 2 }] } });
        assert_eq!(
            first_difference(&wanted, &changed).unwrap(),
            ".spec.ports[0].port"
        );
        assert_eq!(first_difference(&wanted, &longer).unwrap(), ".spec.ports");
    }
}
