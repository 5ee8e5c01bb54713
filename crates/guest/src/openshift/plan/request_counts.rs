//! The kind APIRequestCount, which the API server writes before anything else could define it.

use std::collections::BTreeMap;

use hostplane_api::control_plane::Empty;
use serde::Serialize;

use super::desired::{DesiredExt, ours};
use super::input::Guest;
use super::output::Plan;
use crate::kinds;

const GROUP: &str = "apiserver.openshift.io";
const PLURAL: &str = "apirequestcounts";

#[derive(Serialize)]
struct DefinitionSpec {
    group: &'static str,
    scope: &'static str,
    names: Names,
    versions: [Version; 1],
}

#[derive(Serialize)]
struct Names {
    kind: &'static str,
    plural: &'static str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Version {
    name: &'static str,
    served: bool,
    storage: bool,
    subresources: Subresources,
    additional_printer_columns: [Column; 3],
    schema: Validation,
}

#[derive(Serialize)]
struct Subresources {
    status: Empty,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Column {
    name: &'static str,
    #[serde(rename = "type")]
    kind: &'static str,
    json_path: &'static str,
}

#[derive(Serialize)]
struct Validation {
    #[serde(rename = "openAPIV3Schema")]
    schema: Schema,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Schema {
    #[serde(rename = "type")]
    kind: &'static str,
    format: Option<&'static str>,
    pattern: Option<&'static str>,
    #[serde(rename = "enum")]
    words: Option<&'static [&'static str]>,
    default: Option<u16>,
    minimum: Option<u16>,
    maximum: Option<u16>,
    min_length: Option<u16>,
    max_length: Option<u16>,
    max_items: Option<u16>,
    items: Option<Box<Schema>>,
    properties: Option<BTreeMap<&'static str, Schema>>,
    required: Option<&'static [&'static str]>,
}

fn plain(kind: &'static str) -> Schema {
    Schema {
        kind,
        ..Schema::default()
    }
}

fn object(properties: Vec<(&'static str, Schema)>) -> Schema {
    Schema {
        properties: Some(properties.into_iter().collect()),
        ..plain("object")
    }
}

fn list(max_items: Option<u16>, item: Schema) -> Schema {
    Schema {
        max_items,
        items: Some(item.into()),
        ..plain("array")
    }
}

fn text(longest: u16) -> Schema {
    Schema {
        max_length: Some(longest),
        ..plain("string")
    }
}

fn count() -> Schema {
    Schema {
        format: Some("int64"),
        minimum: Some(0),
        ..plain("integer")
    }
}

pub fn plan(_: &Guest, plan: &mut Plan) -> anyhow::Result<()> {
    let columns = [
        ("RemovedInRelease", "string", ".status.removedInRelease"),
        (
            "RequestsInCurrentHour",
            "integer",
            ".status.currentHour.requestCount",
        ),
        ("RequestsInLast24h", "integer", ".status.requestCount"),
    ];
    let version = Version {
        name: "v1",
        served: true,
        storage: true,
        subresources: Subresources { status: Empty {} },
        additional_printer_columns: columns.map(|(name, kind, json_path)| Column {
            name,
            kind,
            json_path,
        }),
        schema: Validation { schema: whole() },
    };
    let names = Names {
        kind: "APIRequestCount",
        plural: PLURAL,
    };
    let spec = DefinitionSpec {
        group: GROUP,
        scope: "Cluster",
        names,
        versions: [version],
    };
    plan.add(ours(kinds::DEFINITION, &format!("{PLURAL}.{GROUP}")).spec(&spec));
    Ok(())
}

fn whole() -> Schema {
    let users = Schema {
        default: Some(10),
        maximum: Some(100),
        ..count()
    };
    let release = Schema {
        min_length: Some(0),
        pattern: Some(r"^[0-9][0-9]*\.[0-9][0-9]*$"),
        ..text(64)
    };
    let status = object(vec![
        ("conditions", list(None, condition())),
        ("removedInRelease", release),
        ("requestCount", count()),
        ("currentHour", hour()),
        ("last24h", list(Some(24), hour())),
    ]);
    let fields = vec![
        ("apiVersion", plain("string")),
        ("kind", plain("string")),
        ("metadata", plain("object")),
        ("spec", object(vec![("numberOfUsersToReport", users)])),
        ("status", status),
    ];
    Schema {
        required: Some(&["spec"]),
        ..object(fields)
    }
}

fn hour() -> Schema {
    let verb = object(vec![("verb", text(20)), ("requestCount", count())]);
    let user = object(vec![
        ("username", text(512)),
        ("userAgent", text(1024)),
        ("requestCount", count()),
        ("byVerb", list(Some(10), verb)),
    ]);
    let name = Schema {
        min_length: Some(1),
        ..text(512)
    };
    let node = object(vec![
        ("nodeName", name),
        ("requestCount", count()),
        ("byUser", list(Some(500), user)),
    ]);
    object(vec![
        ("requestCount", count()),
        ("byNode", list(Some(512), node)),
    ])
}

fn condition() -> Schema {
    const NAME: &str = r"^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$";
    const REASON: &str = "^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$";
    let name = Schema {
        pattern: Some(NAME),
        ..text(316)
    };
    let status = Schema {
        words: Some(&["True", "False", "Unknown"]),
        ..plain("string")
    };
    let reason = Schema {
        min_length: Some(1),
        pattern: Some(REASON),
        ..text(1024)
    };
    let time = Schema {
        format: Some("date-time"),
        ..plain("string")
    };
    let fields = vec![
        ("type", name),
        ("status", status),
        ("reason", reason),
        ("message", text(32768)),
        ("lastTransitionTime", time),
        ("observedGeneration", count()),
    ];
    Schema {
        required: Some(&["lastTransitionTime", "message", "reason", "status", "type"]),
        ..object(fields)
    }
}
