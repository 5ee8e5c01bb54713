//! From Rust types to the structural schemas that an API server takes.

use schemars::generate::SchemaSettings;
use schemars::transform::{RecursiveTransform, Transform};
use schemars::{JsonSchema, Schema};
use serde_json::{Value, json};

const OPEN: &str = "x-kubernetes-preserve-unknown-fields";
/// Marks a default that the API server fills in. Other defaults only say how a view reads absence.
const STORED_DEFAULT: &str = "x-default";
/// Marks an object that [`whole`] leaves open.
const STAYS_OPEN: &str = "x-stays-open";

/// Its objects keep the fields that the type lacks.
pub fn of<T: JsonSchema>() -> Value {
    let mut settings =
        SchemaSettings::openapi3().with_transform(RecursiveTransform(make_structural));
    settings.inline_subschemas = true;
    settings.meta_schema = None;
    settings
        .into_generator()
        .into_root_schema_for::<T>()
        .to_value()
}

/// Its objects have the fields of the type and no others, so that a misspelt one is refused.
pub fn whole<T: JsonSchema>() -> Value {
    let mut schema = of::<T>();
    close(&mut schema);
    schema
}

fn close(schema: &mut Value) {
    if let Some(keywords) = schema.as_object_mut() {
        if keywords.remove(STAYS_OPEN).is_none() {
            keywords.remove(OPEN);
        }
        keywords.values_mut().for_each(close);
    }
}

fn make_structural(schema: &mut Schema) {
    for key in ["title", "nullable", "default"] {
        schema.remove(key);
    }
    if let Some(default) = schema.remove(STORED_DEFAULT) {
        schema.insert("default".into(), default);
    }
    if let Some(Value::Array(choices)) = schema.get_mut("enum") {
        choices.retain(|choice| !choice.is_null());
    }
    let text = |key| schema.get(key).and_then(Value::as_str);
    let is_struct = text("type") == Some("object") && schema.get("additionalProperties").is_none();
    // Kubernetes knows no unsigned formats; the bounds say the same.
    if let Some(format) = text("format").filter(|format| format.starts_with("uint")) {
        schema.insert(
            "format".into(),
            if format == "uint64" { "int64" } else { "int32" }.into(),
        );
    }
    if is_struct {
        schema.insert(OPEN.into(), true.into());
    }
}

/// Leaves only the types and the fields' descriptions, at any depth. The API server then fills in no
/// default there, and bounds no number.
pub fn bare(schema: &mut Schema) {
    RecursiveTransform(|schema: &mut Schema| {
        schema.remove("format");
        schema.remove(STORED_DEFAULT);
        if let Some(Value::Object(items)) = schema.get_mut("items") {
            items.remove("description");
        }
    })
    .transform(schema);
}

pub fn immutable(schema: &mut Schema) {
    validate(schema, "self == oldSelf", "the value is immutable");
}

pub fn immutable_once_set(schema: &mut Schema) {
    validate(
        schema,
        r#"oldSelf == "" || self == oldSelf"#,
        "the value is immutable once set",
    );
}

pub fn never_unset(schema: &mut Schema) {
    validate(schema, "self || !oldSelf", "it cannot be taken back");
}

/// A rule on the field itself is skipped when either side lacks it.
pub fn class_is_not_added_or_removed(schema: &mut Schema) {
    validate(
        schema,
        "has(self.storageClassName) == has(oldSelf.storageClassName)",
        "storageClassName is immutable",
    );
}

/// Kubeconfigs and workers hold the published addresses.
pub fn services_stay(schema: &mut Schema) {
    validate(
        schema,
        r#"self.platform.type == "IBMCloud" || self.services == oldSelf.services"#,
        "services is immutable",
    );
}

fn validate(schema: &mut Schema, rule: &str, message: &str) {
    schema.insert(
        "x-kubernetes-validations".into(),
        json!([{ "rule": rule, "message": message }]),
    );
}

pub fn without_repeats(schema: &mut Schema) {
    schema.insert("x-kubernetes-list-type".into(), "set".into());
}

pub fn keyed_by_type(schema: &mut Schema) {
    schema.insert("x-kubernetes-list-type".into(), "map".into());
    schema.insert("x-kubernetes-list-map-keys".into(), json!(["type"]));
}

/// For fields that are passed on to another kind, whose own schema then checks them.
pub fn any_object(_: &mut schemars::SchemaGenerator) -> Schema {
    schemars::json_schema!({ "type": "object", STAYS_OPEN: true })
}

pub fn int_or_string(_: &mut schemars::SchemaGenerator) -> Schema {
    schemars::json_schema!({ "x-kubernetes-int-or-string": true })
}
