//! Typed views of objects that an API server holds, with only the fields that Hostplane reads.
//!
//! A view is any `Default` struct with `#[serde(default)]`. [`read`] never fails: a field that is
//! missing, null or of another type reads as empty, as it does in Go. So a view suits what an API
//! server has validated. For a user's spec, [`crate::parse`] names the faulty field instead.

mod claim;
mod control_plane;
mod gateway;
mod lenient;
mod metadata;
mod pod;
mod route;
mod service;
mod workload;

use serde::de::DeserializeOwned;
use serde_json::Value;

pub use self::claim::*;
pub use self::control_plane::*;
pub use self::gateway::*;
pub use self::metadata::*;
pub use self::pod::*;
pub use self::route::*;
pub use self::service::*;
pub use self::workload::*;

/// What can be read from an object. Each enum in it needs a `#[serde(other)]` variant, or a value
/// that this build does not know would leave the whole view empty.
pub trait View: DeserializeOwned + Default {}

impl<T: DeserializeOwned + Default> View for T {}

/// For each time in a view. Go accepts years that we cannot read, and one must not empty the rest.
pub fn time<'a, D: serde::Deserializer<'a>>(input: D) -> Result<Option<jiff::Timestamp>, D::Error> {
    Ok(<String as serde::Deserialize>::deserialize(input)?
        .parse()
        .ok())
}

pub fn read<V: View>(object: &Value) -> V {
    V::deserialize(lenient::Lenient(object)).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_time_that_cannot_be_read_leaves_the_rest_of_its_view() {
        let read = |time| {
            super::read::<super::AnyCondition>(
                &serde_json::json!({ "status": "True", "lastTransitionTime": time }),
            )
        };
        let far = read("9999-12-31T23:59:59Z");
        assert!(far.is_true() && far.last_transition_time.is_none());
        assert!(read("2026-01-01T00:00:00Z").last_transition_time.is_some());
    }
}
