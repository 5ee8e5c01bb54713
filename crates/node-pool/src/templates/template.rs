//! A template, and what it means apart from how it is written.

use hostplane_api::{quantity, views};
use hostplane_engine::{Kind, kinds, to_json};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::templates::{aws, azure, powervs};

#[derive(Debug)]
pub struct Template {
    pub kind: &'static Kind,
    /// The object's whole `spec`.
    pub spec: Value,
}

/// The `spec` of any provider's template.
#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    template: WithMachine,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct WithMachine {
    spec: Value,
}

/// The machine that a template's `spec` describes.
pub fn machine_of(spec: &Value) -> Value {
    views::read::<Spec>(spec).template.spec
}

/// Whether a template's `spec` is written as HyperShift and our first release write it, where the
/// provider's webhook refuses that. What we plan never is.
pub fn has_refused_spelling(kind: &Kind, spec: &Value) -> bool {
    let machine = machine_of(spec);
    match kind {
        kinds::AWS_MACHINE_TEMPLATE => aws::has_refused_spelling(&machine),
        kinds::AZURE_MACHINE_TEMPLATE => azure::has_refused_spelling(&machine),
        kinds::POWERVS_MACHINE_TEMPLATE => powervs::has_refused_spelling(&machine),
        _ => false,
    }
}

/// How one object of a provider names another.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ByName<'a> {
    pub name: &'a str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ById<'a> {
    pub id: &'a str,
}

impl Template {
    /// Whatever is `None` or an empty list in `machine` is left out.
    pub(crate) fn new(kind: &'static Kind, machine: impl Serialize) -> Self {
        let template = WithMachine {
            spec: tidy(to_json(&machine)),
        };
        Self {
            kind,
            spec: to_json(&Spec { template }),
        }
    }

    /// What the template's name is a hash of. It changes when machines have to be replaced.
    pub fn hashed(&self) -> Vec<u8> {
        self.meaning(machine_of(&self.spec))
            .to_string()
            .into_bytes()
    }

    /// Whether a live template's `spec` gives the same machines. Providers hold it immutable, so
    /// newer AWS tags go only on the machines.
    pub fn is_like(&self, live: &Value) -> bool {
        self.gives(&machine_of(live))
    }

    /// The same, for a live template's machine.
    pub(crate) fn gives(&self, machine: &Value) -> bool {
        self.meaning(machine.clone()) == self.meaning(machine_of(&self.spec))
    }

    fn meaning(&self, mut machine: Value) -> Value {
        let unsaid = match self.kind {
            kinds::AWS_MACHINE_TEMPLATE => aws::unsaid(),
            kinds::AZURE_MACHINE_TEMPLATE => azure::unsaid(&machine),
            kinds::POWERVS_MACHINE_TEMPLATE => powervs::unsaid(&machine),
            _ => Vec::new(),
        };
        for (pointer, default) in unsaid {
            let (parent, key) = pointer.rsplit_once('/').unwrap_or_default();
            if let Some(Value::Object(fields)) = machine.pointer_mut(parent)
                && (default.is_none() || fields.get(key) == default.as_ref())
            {
                fields.remove(key);
            }
        }
        // A port's description is no reason to replace a machine.
        let ports = machine
            .get_mut("ports")
            .and_then(Value::as_array_mut)
            .into_iter()
            .flatten();
        for port in ports.filter_map(Value::as_object_mut) {
            port.remove("description");
        }
        normalize(&mut machine);
        machine
    }
}

/// A field of a machine's spec that says nothing when it has this value, or with None, any value.
pub(crate) type Unsaid = (&'static str, Option<Value>);

/// Drops what Go writes for a structure with nothing in it, and spells each amount one way.
/// Other empty objects stay: `bridge: {}` is a choice.
fn normalize(value: &mut Value) {
    const MAY_BE_EMPTY: [&str; 7] = [
        "agentLabelSelector",
        "annotations",
        "managedDisk",
        "matchLabels",
        "metadata",
        "resources",
        "status",
    ];
    const AMOUNTS: [&str; 5] = ["cpu", "guest", "memory", "processors", "storage"];
    match value {
        Value::Array(items) => items.iter_mut().for_each(normalize),
        Value::Object(fields) => {
            fields.retain(|key, field| {
                normalize(field);
                if let Some(amount) =
                    quantity::amount(field).filter(|_| AMOUNTS.contains(&key.as_str()))
                {
                    *field = amount.into();
                }
                !(is_absent(field)
                    || field.as_object().is_some_and(Map::is_empty)
                        && MAY_BE_EMPTY.contains(&key.as_str()))
            });
            fields.sort_keys();
        }
        _ => {}
    }
}

/// Drops nulls and empty lists, so that a builder can write an optional field in line.
pub(crate) fn tidy(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(tidy).collect(),
        Value::Object(fields) => fields
            .into_iter()
            .filter(|(_, field)| !is_absent(field))
            .map(|(key, field)| (key, tidy(field)))
            .collect(),
        other => other,
    }
}

fn is_absent(value: &Value) -> bool {
    value.is_null() || value.as_array().is_some_and(Vec::is_empty)
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn spelling_is_no_difference_but_an_empty_choice_is() {
        let ours = Template::new(
            kinds::KUBEVIRT_MACHINE_TEMPLATE,
            json!({"guest": "8192Mi", "bridge": {}}),
        );
        let live = |machine| json!({"template": {"metadata": {}, "spec": machine}});
        let same =
            live(json!({"guest": "8Gi", "bridge": {}, "metadata": {"creationTimestamp": null}}));
        assert!(ours.is_like(&same));
        assert!(!ours.is_like(&live(json!({"guest": "8Gi", "masquerade": {}}))));
        assert!(!ours.is_like(&live(json!({"guest": "8G", "bridge": {}}))));
        assert!(!ours.is_like(&json!("garbage")));
    }
}
