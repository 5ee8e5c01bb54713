//! Reading a JSON value so that whatever is null or of another type counts as empty.

use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{Deserializer, IntoDeserializer, Visitor};
use serde_json::{Error, Value};

pub struct Lenient<'a>(pub &'a Value);

impl<'a> IntoDeserializer<'a, Error> for Lenient<'a> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

macro_rules! integers {
    ($($method:ident: $integer:ty,)*) => {$(
        fn $method<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
            let fits = |number: &i64| <$integer>::try_from(*number).is_ok();
            visitor.visit_i64(self.0.as_i64().filter(fits).unwrap_or_default())
        }
    )*};
}

impl<'a> Deserializer<'a> for Lenient<'a> {
    type Error = Error;

    /// A field of the type [`Value`] gets the JSON as it is, nulls included.
    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        self.0.deserialize_any(visitor)
    }

    integers! {
        deserialize_i32: i32,
        deserialize_i64: i64,
        deserialize_u8: u8,
        deserialize_u16: u16,
        deserialize_u32: u32,
        deserialize_u64: u64,
    }

    fn deserialize_bool<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_bool(self.0.as_bool().unwrap_or_default())
    }

    fn deserialize_str<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_borrowed_str(self.0.as_str().unwrap_or_default())
    }

    fn deserialize_string<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_str(visitor)
    }

    fn deserialize_seq<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        let items = self.0.as_array().into_iter().flatten();
        visitor.visit_seq(SeqDeserializer::new(items.map(Lenient)))
    }

    fn deserialize_map<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        let fields = self.0.as_object().into_iter().flatten();
        let set = fields.filter(|(_, value)| !value.is_null());
        visitor.visit_map(MapDeserializer::new(
            set.map(|(key, value)| (key.as_str(), Lenient(value))),
        ))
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
        match self.0 {
            Value::Null => visitor.visit_none(),
            _ => visitor.visit_some(self),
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
        visitor.visit_enum(self.0.as_str().unwrap_or_default().into_deserializer())
    }

    fn deserialize_unit<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_unit()
    }

    fn deserialize_ignored_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_unit()
    }

    serde::forward_to_deserialize_any! {
        <W: Visitor<'a>>
        i8 i16 f32 f64 char bytes byte_buf unit_struct tuple tuple_struct identifier
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::views::{Pod, PodPhase, Service, read};

    #[test]
    fn one_odd_field_does_not_cost_the_others() {
        let ports = json!([{ "name": 7, "port": 70000, "nodePort": 30443 }, null]);
        let service: Service =
            read(&json!({ "spec": { "ports": ports, "selector": [] }, "status": 1 }));
        let [first, second] = &service.spec.ports[..] else {
            panic!("{service:?}")
        };
        assert_eq!((&*first.name, first.port), ("", 0));
        assert_eq!((first.node_port, second.node_port), (Some(30443), None));
    }

    #[test]
    fn a_value_from_a_later_kubernetes_does_not_cost_the_others() {
        let pod: Pod = read(&json!({ "status": { "phase": "Dozing", "reason": "Night" } }));
        assert_eq!(pod.status.phase, PodPhase::Unknown);
        assert_eq!(pod.status.reason.as_deref(), Some("Night"));
    }
}
