//! The fields that a spec can have, for finding those that it should not.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde_json::Value;

use crate::{FieldError, control_plane, hosted_cluster, node_pool, schema};

/// A condition. It is False while a setting has no effect, and absent until that first happens.
pub const ALL_APPLIED: &str = "AllSettingsApplied";

pub static OF_CLUSTER: LazyLock<Fields> =
    LazyLock::new(|| Fields::of(&schema::whole::<hosted_cluster::Spec>()));
pub static OF_CONTROL_PLANE: LazyLock<Fields> =
    LazyLock::new(|| Fields::of(&schema::whole::<control_plane::Spec>()));
pub static OF_POOL: LazyLock<Fields> =
    LazyLock::new(|| Fields::of(&schema::whole::<node_pool::Spec>()));

/// The fields of an object, or of the items of a list. A value that has none may hold anything.
pub struct Fields(BTreeMap<Box<str>, Fields>);

impl Fields {
    pub fn of(schema: &Value) -> Self {
        let properties = schema.get("items").unwrap_or(schema)["properties"].as_object();
        Self(
            properties
                .into_iter()
                .flatten()
                .map(|(name, field)| (name[..].into(), Self::of(field)))
                .collect(),
        )
    }

    /// The path of each field that has no fields of its own, such as `dns.baseDomain`.
    pub fn leaves(&self) -> Vec<String> {
        let below = |(name, fields): (&str, &Self)| match fields.0.is_empty() {
            true => vec![name.to_owned()],
            false => fields
                .leaves()
                .iter()
                .map(|path| format!("{name}.{path}"))
                .collect(),
        };
        self.0
            .iter()
            .flat_map(|(name, fields)| below((name, fields)))
            .collect()
    }

    /// Those that `spec` sets and this build does not know. A newer CRD of HyperShift's lets them in.
    pub fn unknown_in(&self, spec: &Value) -> Vec<FieldError> {
        let mut found = Vec::new();
        visit(spec, &mut |path, field, _| match path
            .iter()
            .try_fold(self, |known, name| known.0.get(*name))
        {
            Some(known) => !known.0.is_empty(),
            None => {
                found.push(FieldError::new(
                    field(),
                    "Hostplane does not know this field",
                ));
                false
            }
        });
        found
    }
}

/// It gets a field's path, the name that a message would give it, and its value.
pub type Visitor<'a> = dyn FnMut(&[&str], &dyn Fn() -> String, &Value) -> bool + 'a;

/// Shows `visitor` each field of `spec` that [is set](is_set), and those below it if that returns true.
pub fn visit(spec: &Value, visitor: &mut Visitor) {
    visit_below(spec, &mut Vec::new(), &|| "spec".into(), visitor);
}

fn visit_below<'a>(
    value: &'a Value,
    path: &mut Vec<&'a str>,
    field: &dyn Fn() -> String,
    visitor: &mut Visitor,
) {
    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        visit_below(item, path, &|| format!("{}[{index}]", field()), visitor);
    }
    for (name, inner) in value
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(_, inner)| is_set(inner))
    {
        let field = || format!("{}.{name}", field());
        path.push(name);
        if visitor(path, &field, inner) {
            visit_below(inner, path, &field, visitor);
        }
        path.pop();
    }
}

/// Go's clients write a zero value for what the user left out.
pub fn is_set(value: &Value) -> bool {
    match value {
        Value::Object(fields) => fields.values().any(is_set),
        Value::Array(items) => !items.is_empty(),
        other => !other.is_null() && *other != "" && *other != false && *other != 0,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_unknown_field_is_found_at_any_depth_unless_it_is_unset() {
        let spec = json!({
            "monitoring": { "metricsSet": "All" },
            "future": { "name": "" },
            "labels": { "any": "key" },
            "platform": { "azure": { "location": "a", "topology": "Private" } },
            "services": [{ "service": "APIServer" }, { "port": 1 }],
        });
        let fields: Vec<_> = OF_CONTROL_PLANE
            .unknown_in(&spec)
            .into_iter()
            .map(|error| error.field)
            .collect();
        assert_eq!(
            fields,
            [
                "spec.monitoring",
                "spec.platform.azure.topology",
                "spec.services[1].port"
            ]
        );
    }

    #[test]
    fn every_field_of_a_spec_has_a_description() {
        fn undescribed(schema: &Value, path: &str) -> Vec<String> {
            let fields = schema.get("items").unwrap_or(schema)["properties"]
                .as_object()
                .into_iter()
                .flatten();
            let below = |(name, field): (&String, &Value)| {
                let path = format!("{path}.{name}");
                undescribed(field, &path)
                    .into_iter()
                    .chain(field["description"].is_null().then_some(path))
            };
            fields.flat_map(below).collect()
        }
        for definition in crate::crd::all().into_iter().chain(crate::crd::own()) {
            let spec = &definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]
                ["spec"];
            assert_eq!(
                undescribed(spec, "spec"),
                [""; 0],
                "{}",
                definition["metadata"]["name"]
            );
        }
    }
}
