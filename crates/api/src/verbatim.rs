//! Blocks of a spec that are both read and handed on.

use std::borrow::Cow;
use std::ops::Deref;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Map, Value};
use serde_path_to_error::{Path, Segment};

use crate::strict::Strict;

/// Each costs another reading of the block.
const MAX_MISFITS: usize = 100;

/// Reads as a `T`, and serialises exactly as the user wrote it. Empty values and fields that `T`
/// lacks thus still reach the program for which the block is meant.
///
/// A value of the wrong JSON type reads as absent, and as empty in a list. One broken identity
/// provider must not stop the others.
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
        let mut readable = Cow::Borrowed(&written);
        for _ in 0..=MAX_MISFITS {
            match serde_path_to_error::deserialize(Strict(&readable)) {
                Ok(typed) => return Ok(Self { typed, written }),
                Err(error) => {
                    blank(readable.to_mut(), error.path()).ok_or_else(|| D::Error::custom(error))?
                }
            }
        }
        Err(D::Error::custom("too many values have the wrong type"))
    }
}

/// Removes the field at `path`, or empties the item there so that the others keep their indices.
fn blank(block: &mut Value, path: &Path) -> Option<()> {
    let mut segments = path.iter();
    let last = segments.next_back()?;
    let parent = segments.try_fold(block, child)?;
    if let Segment::Map { key } = last {
        return parent.as_object_mut()?.remove(key).map(drop);
    }
    // Lists hold objects or strings. If this guess is wrong, the next reading tries the other.
    let item = child(parent, last)?;
    *item = if item.is_object() {
        String::new().into()
    } else {
        Map::new().into()
    };
    Some(())
}

fn child<'a>(value: &'a mut Value, segment: &Segment) -> Option<&'a mut Value> {
    match segment {
        Segment::Map { key } => value.get_mut(key),
        Segment::Seq { index } => value.get_mut(index),
        _ => None,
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
