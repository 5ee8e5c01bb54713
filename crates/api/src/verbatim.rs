//! Blocks of a spec that are both read and handed on.

use std::borrow::Cow;
use std::ops::Deref;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use crate::strict::Strict;

/// Reads as a `T`, and serialises exactly as the user wrote it. Empty values and fields that `T`
/// lacks thus still reach the program for which the block is meant.
#[derive(Clone, Debug, PartialEq)]
pub struct Verbatim<T> {
    typed: T,
    written: Value,
}

impl<T> Deref for Verbatim<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.typed
    }
}

impl<'a, T: DeserializeOwned> Deserialize<'a> for Verbatim<T> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        let written = Value::deserialize(deserializer)?;
        let typed = serde_path_to_error::deserialize(Strict(&written)).map_err(D::Error::custom)?;
        Ok(Self { typed, written })
    }
}

impl<T> Serialize for Verbatim<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.written.serialize(serializer)
    }
}

impl<T: JsonSchema> JsonSchema for Verbatim<T> {
    fn schema_name() -> Cow<'static, str> {
        T::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        T::json_schema(generator)
    }
}
