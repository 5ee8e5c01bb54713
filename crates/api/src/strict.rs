//! Reading a JSON value as serde_json does, except that a list never passes for a struct.
//!
//! serde takes `["x"]` as a struct whose first field is `"x"`. Admission, and any code that looks for
//! that field by name, would see none.

use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{Deserializer, Error as _, IntoDeserializer, Unexpected, Visitor};
use serde_json::{Error, Map, Value};

pub struct Strict<'a>(pub &'a Value);

fn entries<'a>(
    fields: &'a Map<String, Value>,
) -> MapDeserializer<'a, impl Iterator<Item = (&'a str, Strict<'a>)>, Error> {
    MapDeserializer::new(
        fields
            .iter()
            .map(|(key, value)| (key.as_str(), Strict(value))),
    )
}

impl<'a> IntoDeserializer<'a, Error> for Strict<'a> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl<'a> Deserializer<'a> for Strict<'a> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.0 {
            Value::Array(items) => {
                SeqDeserializer::new(items.iter().map(Strict)).deserialize_any(visitor)
            }
            Value::Object(fields) => entries(fields).deserialize_any(visitor),
            scalar => scalar.deserialize_any(visitor),
        }
    }

    fn deserialize_struct<V: Visitor<'a>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let found = match self.0 {
            Value::Array(_) => "a list",
            // It is not quoted, since it may be the credential itself in place of a reference to one.
            Value::String(_) => "text",
            _ => return self.deserialize_any(visitor),
        };
        Err(Error::invalid_type(Unexpected::Other(found), &"an object"))
    }

    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.0.is_null() {
            visitor.visit_none()
        } else {
            visitor.visit_some(self)
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'a>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'a>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        match self.0 {
            // No enum of ours has content, and `{"None": null}` must not be a second spelling.
            Value::Object(_) => Err(Error::invalid_type(
                Unexpected::Other("an object"),
                &"a string",
            )),
            other => other.deserialize_enum(name, variants, visitor),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_unit()
    }

    serde::forward_to_deserialize_any! {
        <W: Visitor<'a>>
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf unit unit_struct seq tuple
        tuple_struct map identifier
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::control_plane::Networking;

    #[test]
    fn text_in_place_of_an_object_is_not_quoted() {
        let error = crate::parse_at::<Networking>(&json!({ "apiServer": "secret" }), "networking");
        assert_eq!(
            error.unwrap_err().to_string(),
            "networking.apiServer: invalid type: text, expected an object"
        );
    }

    #[test]
    fn a_list_is_no_struct_at_any_depth() {
        let parse = |value| crate::parse_at::<Networking>(&value, "networking").map(drop);
        assert_eq!(
            parse(json!({ "serviceNetwork": [{ "cidr": "10.0.0.0/24" }] })),
            Ok(())
        );
        let error = parse(json!({ "serviceNetwork": [["10.0.0.0/24"]] })).unwrap_err();
        assert_eq!(
            error.to_string(),
            "networking.serviceNetwork[0]: invalid type: a list, expected an object"
        );
    }
}
