//! The fields of HyperShift's kinds that no typed view in this crate has, and descriptions for those
//! that lack one. With the views they make a whole schema, so that a misspelt field is refused.

use serde_json::{Value, json};

/// `NAME "DESCRIPTION" SHAPE, ...`. A shape is a constant, `[SHAPE]` for a list, or `{ FIELDS }`.
macro_rules! shape {
    ({ $($name:ident $description:literal $shape:tt),* $(,)? }) => {
        $crate::outline::Shape::Object(&[$((stringify!($name), $description, shape!($shape))),*])
    };
    ([$item:tt]) => { $crate::outline::Shape::List(&shape!($item)) };
    ($constant:ident) => { $constant };
}

mod cluster;
mod configuration;
mod platforms;
mod pool;

pub use cluster::CLUSTER;
pub use pool::POOL;

use self::Shape::{Integer, Labels, Text};

pub enum Shape {
    Text,
    Integer,
    Flag,
    /// A number or a text, as a quantity is.
    Amount,
    /// Texts by any key.
    Labels,
    Object(&'static [(&'static str, &'static str, Shape)]),
    List(&'static Shape),
}

const REFERENCE: Shape = shape!({ name "Its name, in the same namespace." Text });

const SELECTOR: Shape = shape!({
    matchLabels "Labels that must all be there." Labels,
    matchExpressions "Rules that must all hold." [{
        key "The label." Text,
        operator "In, NotIn, Exists or DoesNotExist." Text,
        values "For In and NotIn." [Text],
    }],
});

const TOLERATION: Shape = shape!({
    key "The taint's key. Empty means any." Text,
    operator "Equal or Exists." Text,
    value "The taint's value, for Equal." Text,
    effect "NoSchedule, PreferNoSchedule or NoExecute. Empty means any." Text,
    tolerationSeconds "How long the pod stays after a NoExecute taint appears." Integer,
});

impl Shape {
    /// Adds to a schema what it lacks of this shape.
    pub fn complete(&self, schema: &mut Value) {
        if schema.is_null() {
            *schema = match self {
                Self::Text => json!({ "type": "string" }),
                Self::Integer => json!({ "type": "integer" }),
                Self::Flag => json!({ "type": "boolean" }),
                Self::Amount => json!({ "x-kubernetes-int-or-string": true }),
                Self::Labels => {
                    json!({ "type": "object", "additionalProperties": { "type": "string" } })
                }
                Self::Object(_) => json!({ "type": "object" }),
                Self::List(_) => json!({ "type": "array" }),
            };
        }
        match self {
            Self::List(item) => item.complete(&mut schema["items"]),
            Self::Object(fields) => {
                for (name, description, shape) in *fields {
                    let field = &mut schema["properties"][name];
                    shape.complete(field);
                    if field["description"].is_null() {
                        field["description"] = (*description).into();
                    }
                }
            }
            _ => {}
        }
    }
}
