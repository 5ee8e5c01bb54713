use std::fmt::Display;

use serde::Deserialize;
use serde_json::Value;

/// What is wrong with one field of a user's object.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{field}: {problem}")]
pub struct FieldError {
    pub field: String,
    pub problem: String,
}

impl FieldError {
    pub fn new(field: impl Into<String>, problem: impl Display) -> Self {
        Self {
            field: field.into(),
            problem: problem.to_string(),
        }
    }
}

/// Reads the top-level field `name` of an object. A missing one counts as empty.
pub fn parse<T: for<'a> Deserialize<'a>>(object: &Value, name: &str) -> Result<T, FieldError> {
    parse_at(&object[name], name)
}

/// Reads a value that errors call `name`. Null counts as empty.
pub fn parse_at<T: for<'a> Deserialize<'a>>(value: &Value, name: &str) -> Result<T, FieldError> {
    let mut value = Some(value).filter(|value| !value.is_null()).cloned();
    let value = value.get_or_insert_with(|| Value::Object(Default::default()));
    drop_nulls(value);
    serde_path_to_error::deserialize(crate::strict::Strict(value)).map_err(|error| {
        match error.path().to_string().as_str() {
            "." => FieldError::new(name, error.inner()),
            path => FieldError::new(format!("{name}.{path}"), error.inner()),
        }
    })
}

/// An API server reads `field:` with nothing after it as an absent field.
pub fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

pub fn without_nulls(mut value: Value) -> Value {
    drop_nulls(&mut value);
    value
}

/// A field with its default value is left out when a spec is serialised.
pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
