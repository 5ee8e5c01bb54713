//! The kubelet's configuration file.

use serde_json::Value;

use crate::Fault;

pub const API_VERSION: &str = "kubelet.config.k8s.io/v1beta1";
pub const KIND: &str = "KubeletConfiguration";

/// Checks what a KubeletConfig sets.
pub fn check(settings: &Value) -> Result<(), Fault> {
    if !settings.is_object() && !settings.is_null() {
        return Err(Fault::new("expected an object"));
    }
    for (field, value) in settings.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null()) {
        let problem = match field.as_str() {
            "apiVersion" if value != API_VERSION => format!("expected {API_VERSION}"),
            "kind" if value != KIND => format!("expected {KIND}"),
            "registerWithTaints" => "set the NodePool's spec.taints".into(),
            _ => continue,
        };
        return Err(Fault::at(field, problem));
    }
    Ok(())
}

/// Objects are merged field by field, anything else is replaced, and null changes nothing.
pub fn merge(settings: &mut Value, more: Value) {
    match (settings, more) {
        (_, Value::Null) => {}
        (Value::Object(fields), Value::Object(more)) => {
            for (field, value) in more.into_iter().filter(|(_, value)| !value.is_null()) {
                merge(fields.entry(field).or_insert(Value::Null), value);
            }
        }
        (settings, more) => *settings = more,
    }
}
