//! Building JSON values from other people's text, within a budget.
//!
//! A parsed value takes up to a hundred times the room of its text, and a YAML alias repeats it for free.
//! So each value is paid for before it is built.

use std::cell::Cell;
use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

pub const MAX_VALUES: usize = 100_000;
const MAX_MIB: usize = 16;
/// Below serde_json's own limit, so that what was read once can be read again.
const MAX_DEPTH: usize = 100;
/// An object's name and the like lie above this depth, and are never cut.
const FIRST_CUT_DEPTH: usize = 2;
/// Stands in for what was cut. No field takes it for a list or an object.
const CUT: &str = "(too large, or nested too deeply)";
/// serde_json reads an object with such a key as something else.
const PRIVATE_KEY: &str = "$serde_json::";

/// What some documents may still take together.
#[derive(Clone, Copy)]
pub struct Budget {
    values: usize,
    bytes: usize,
}

impl Default for Budget {
    fn default() -> Self {
        Self {
            values: MAX_VALUES,
            bytes: MAX_MIB << 20,
        }
    }
}

/// Reads one object of an API server. A part that is too deep or too large gives way to a string, so that
/// the object harms only itself. With it comes whether that happened.
pub fn object(text: &str) -> serde_json::Result<(Value, bool)> {
    cutting(text, Budget::default())
}

/// The same for an answer that may be a list of any length. Only the depth is limited.
pub fn answer(text: &str) -> serde_json::Result<Value> {
    cutting(
        text,
        Budget {
            values: usize::MAX,
            bytes: usize::MAX,
        },
    )
    .map(|(value, _)| value)
}

fn cutting(text: &str, budget: Budget) -> serde_json::Result<(Value, bool)> {
    let (budget, is_cut) = (Cell::new(budget), Cell::new(false));
    let mut input = serde_json::Deserializer::from_str(text);
    let value = Builder {
        budget: &budget,
        depth: 0,
        is_cut: Some(&is_cut),
    }
    .deserialize(&mut input)?;
    input.end().map(|()| (value, is_cut.get()))
}

#[derive(Clone, Copy)]
pub(crate) struct Builder<'a> {
    budget: &'a Cell<Budget>,
    depth: usize,
    /// Without it, an excess is an error.
    is_cut: Option<&'a Cell<bool>>,
}

impl<'a> Builder<'a> {
    pub(crate) fn refusing(budget: &'a Cell<Budget>) -> Self {
        Self {
            budget,
            depth: 0,
            is_cut: None,
        }
    }

    fn spend<E: Error>(self, values: usize, bytes: usize) -> Result<(), E> {
        let left = self.budget.get();
        self.budget.set(Budget {
            values: left.values.saturating_sub(values),
            bytes: left.bytes.saturating_sub(bytes),
        });
        match self.is_cut {
            None if values > left.values => Err(E::custom(format_args!(
                "it exceeds the limit of {MAX_VALUES} values"
            ))),
            None if bytes > left.bytes => Err(E::custom(format_args!(
                "it exceeds the limit of {MAX_MIB} MiB of text"
            ))),
            _ => Ok(()),
        }
    }

    /// Whether the list or object that is being read has to go.
    fn must_cut<E: Error>(self) -> Result<bool, E> {
        let Some(is_cut) = self.is_cut else {
            return match self.depth < MAX_DEPTH {
                true => Ok(false),
                false => Err(E::custom(format_args!(
                    "it exceeds the limit of {MAX_DEPTH} levels"
                ))),
            };
        };
        let must = self.depth >= MAX_DEPTH
            || self.depth >= FIRST_CUT_DEPTH && self.budget.get().values == 0;
        is_cut.set(is_cut.get() || must);
        Ok(must)
    }

    fn inner(self) -> Self {
        Self {
            depth: self.depth + 1,
            ..self
        }
    }
}

impl<'de> DeserializeSeed<'de> for Builder<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<Value, D::Error> {
        self.spend(1, 0)?;
        input.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Builder<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Value, E> {
        self.spend(0, text.len()).map(|()| text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut input: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while !self.must_cut()? {
            let Some(item) = input.next_element_seed(self.inner())? else {
                return Ok(items.into());
            };
            items.push(item);
        }
        // serde_json skips without recursion, at any depth.
        IgnoredAny.visit_seq(input).map(|_| CUT.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut input: A) -> Result<Value, A::Error> {
        let mut fields = Map::new();
        while !self.must_cut()? {
            let Some(key) = input.next_key::<String>()? else {
                return Ok(fields.into());
            };
            self.spend(0, key.len())?;
            let value = input.next_value_seed(self.inner())?;
            if !key.starts_with(PRIVATE_KEY) {
                fields.insert(key, value);
            }
        }
        IgnoredAny.visit_map(input).map(|_| CUT.into())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_object_keeps_its_name_whatever_else_is_cut() {
        let deep = format!("{}1{}", r#"{"a":"#.repeat(9000), "}".repeat(9000));
        let long = json!(vec![0; MAX_VALUES]).to_string();
        for excess in [deep, long] {
            let text = format!(
                r#"{{"metadata":{{"managedFields":{excess},"name":"n"}},"data":{{"k":"v"}}}}"#
            );
            let (object, is_cut) = object(&text).unwrap();
            assert!(is_cut && object["metadata"]["name"] == "n" && object["data"]["k"] == "v");
            assert_eq!(
                serde_json::from_str::<Value>(&object.to_string()).unwrap(),
                object
            );
        }
    }

    #[test]
    fn any_other_object_is_read_as_it_is() {
        let whole = json!({ "a": [1, -2, 0.5, null, true, "é", { "b": [] }] });
        assert_eq!(object(&whole.to_string()).unwrap(), (whole, false));
    }

    #[test]
    fn text_cannot_pose_as_an_object_that_admission_never_saw() {
        let posing = json!({ "release": { "$serde_json::private::RawValue": r#"{"image":"x"}"# } });
        assert_eq!(
            object(&posing.to_string()).unwrap().0,
            json!({ "release": {} })
        );
    }
}
