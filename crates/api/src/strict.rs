//! Reading a JSON value as serde_json does, except that a list never passes for a struct.
//!
//! serde takes `["x"]` as a struct whose first field is `"x"`. Admission, and any code that looks for
//! that field by name, would see none.
//!
//! Each method calls only the visitor's methods that its type can need. Every further call, and
//! every use of serde_json's own reader, compiles the whole tree of a spec once more.

use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{Deserializer, Error as _, Expected, IntoDeserializer, Unexpected, Visitor};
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

impl<'a> Strict<'a> {
    /// Refuses a list or an object.
    fn scalar<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.0 {
            Value::Null => visitor.visit_unit(),
            Value::Bool(flag) => visitor.visit_bool(*flag),
            Value::Number(number) => number.deserialize_any(visitor),
            Value::String(text) => visitor.visit_borrowed_str(text),
            Value::Array(_) | Value::Object(_) => Err(self.instead_of(&visitor)),
        }
    }

    /// Text is not quoted, since it may be a credential itself in place of a reference to one.
    fn instead_of(&self, expected: &dyn Expected) -> Error {
        let found = match self.0 {
            Value::Null => "null",
            Value::Bool(_) => "a boolean",
            Value::Number(_) => "a number",
            Value::String(_) => "text",
            Value::Array(_) => "a list",
            Value::Object(_) => "an object",
        };
        Error::invalid_type(Unexpected::Other(found), expected)
    }
}

macro_rules! scalars {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
            self.scalar(visitor)
        }
    )*};
}

impl<'a> Deserializer<'a> for Strict<'a> {
    type Error = Error;

    scalars! {
        deserialize_bool deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_u8
        deserialize_u16 deserialize_u32 deserialize_u64 deserialize_f32 deserialize_f64 deserialize_char
        deserialize_str deserialize_string deserialize_identifier deserialize_unit
    }

    fn deserialize_seq<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.0 {
            Value::Array(items) => {
                SeqDeserializer::new(items.iter().map(Strict)).deserialize_any(visitor)
            }
            _ => Err(self.instead_of(&"a list")),
        }
    }

    fn deserialize_map<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.0 {
            Value::Object(fields) => entries(fields).deserialize_any(visitor),
            _ => Err(self.instead_of(&"an object")),
        }
    }

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.0 {
            Value::Array(_) => self.deserialize_seq(visitor),
            Value::Object(_) => self.deserialize_map(visitor),
            _ => self.scalar(visitor),
        }
    }

    fn deserialize_struct<V: Visitor<'a>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.deserialize_map(visitor)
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
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        // No enum of ours has content, and `{"None": null}` must not be a second spelling.
        match self.0 {
            Value::String(word) => visitor.visit_enum(word.as_str().into_deserializer()),
            _ => Err(self.instead_of(&"a string")),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_unit()
    }

    serde::forward_to_deserialize_any! {
        <W: Visitor<'a>> bytes byte_buf unit_struct tuple tuple_struct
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
