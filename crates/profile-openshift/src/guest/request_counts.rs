//! The kind APIRequestCount, which the API server writes before anything else could define it.

use serde_json::{Value, json};

use super::want::merge;
use super::{Guest, Plan, Want, kinds};
use crate::component::Planned;

const GROUP: &str = "apiserver.openshift.io";

fn object(properties: Value) -> Value {
    json!({ "type": "object", "properties": properties })
}

fn list(most: u16, properties: Value) -> Value {
    json!({ "type": "array", "maxItems": most, "items": object(properties) })
}

fn text(longest: u16) -> Value {
    json!({ "type": "string", "maxLength": longest })
}

fn with(mut schema: Value, more: Value) -> Value {
    merge(&mut schema, more);
    schema
}

pub fn plan(_: &Guest, plan: &mut Plan) -> Planned {
    let count = json!({ "type": "integer", "format": "int64", "minimum": 0 });
    let verbs = list(10, json!({ "verb": text(20), "requestCount": count }));
    let users = list(
        500,
        json!({ "username": text(512), "userAgent": text(1024), "requestCount": count, "byVerb": verbs }),
    );
    let node = with(text(512), json!({ "minLength": 1 }));
    let hour = json!({ "requestCount": count, "byNode": list(512, json!({ "nodeName": node, "requestCount": count, "byUser": users })) });
    let status = object(json!({
        "conditions": { "type": "array", "items": condition(&count) },
        "removedInRelease": with(text(64), json!({ "minLength": 0, "pattern": r"^[0-9][0-9]*\.[0-9][0-9]*$" })),
        "requestCount": count,
        "currentHour": object(hour.clone()),
        "last24h": list(24, hour),
    }));
    let spec = object(
        json!({ "numberOfUsersToReport": with(count, json!({ "default": 10, "maximum": 100 })) }),
    );
    let word = json!({ "type": "string" });
    let whole = json!({ "apiVersion": word, "kind": word, "metadata": { "type": "object" }, "spec": spec, "status": status });

    let columns = [
        ("RemovedInRelease", "string", ".status.removedInRelease"),
        (
            "RequestsInCurrentHour",
            "integer",
            ".status.currentHour.requestCount",
        ),
        ("RequestsInLast24h", "integer", ".status.requestCount"),
    ];
    let version = json!({
        "name": "v1",
        "served": true,
        "storage": true,
        "subresources": { "status": {} },
        "additionalPrinterColumns": columns.map(|(name, kind, path)| json!({ "name": name, "type": kind, "jsonPath": path })),
        "schema": { "openAPIV3Schema": with(object(whole), json!({ "required": ["spec"] })) },
    });
    let names = json!({ "kind": "APIRequestCount", "plural": "apirequestcounts" });
    let spec = json!({ "group": GROUP, "scope": "Cluster", "names": names, "versions": [version] });
    plan.add(Want::global(kinds::DEFINITION, &format!("apirequestcounts.{GROUP}")).spec(spec));
    Ok(())
}

fn condition(count: &Value) -> Value {
    let name = r"^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$";
    let fields = json!({
        "type": with(text(316), json!({ "pattern": name })),
        "status": { "type": "string", "enum": ["True", "False", "Unknown"] },
        "reason": with(text(1024), json!({ "minLength": 1, "pattern": "^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$" })),
        "message": text(32768),
        "lastTransitionTime": { "type": "string", "format": "date-time" },
        "observedGeneration": count,
    });
    with(
        object(fields),
        json!({ "required": ["lastTransitionTime", "message", "reason", "status", "type"] }),
    )
}
