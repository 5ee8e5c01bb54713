//! The desired states from which most topics start.

use std::collections::BTreeMap;

use hostplane_api::control_plane::Empty;
use hostplane_api::views::Labels;
use hostplane_engine::object::encode_data;
use hostplane_engine::{Data, Desired, Kind, Live, Patch};
use serde::{Deserialize, Serialize};

use crate::kinds;
use crate::names::MANAGED;
use crate::openshift::api::set_fields;

/// The entries of a Secret or a ConfigMap, as they are stored.
#[derive(Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct Entries {
    pub data: Option<Labels>,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub struct SecretType {
    #[serde(rename = "type")]
    name: Option<String>,
}

/// An object with our label, by which it is watched, and without which it is never deleted.
pub fn ours(kind: &'static Kind, name: &str) -> Desired {
    Desired::new(kind.named(name)).label(MANAGED, "true")
}

/// The object `cluster` of its kind.
pub fn singleton(kind: &'static Kind) -> Desired {
    ours(kind, "cluster").first_spec(&Empty {})
}

/// A Secret or ConfigMap that has these entries and no others.
pub fn files(kind: &'static Kind, name: &str, entries: &[(&str, &[u8])]) -> Desired {
    let data: Data = entries
        .iter()
        .map(|&(key, bytes)| (key.into(), bytes.into()))
        .collect();
    ours(kind, name).exactly("data", &encode_data(kind, &data))
}

/// The same with the entries of `source`.
pub fn copy(name: &str, source: &Live) -> Desired {
    let copy = ours(source.kind(), name).exactly("data", &source.view::<Entries>().data);
    match source.kind() == kinds::SECRET {
        true => copy.at_creation(Patch::of(&source.view::<SecretType>())),
        false => copy,
    }
}

/// One entry as it is stored. `None` removes it.
pub fn entry(key: &str, value: Option<&str>) -> Patch {
    #[derive(Serialize)]
    struct One<'a> {
        data: BTreeMap<&'a str, Option<&'a str>>,
    }
    Patch::of(&One {
        data: [(key, value)].into(),
    })
}

impl Entries {
    pub fn value(&self, key: &str) -> Option<&str> {
        self.data.as_ref()?.get(key).map(String::as_str)
    }
}

/// Short forms of the engine's methods. In a spec, a field that is `None` is left to others.
pub trait DesiredExt {
    fn label(self, key: &str, value: &str) -> Self;
    fn annotation(self, key: &str, value: &str) -> Self;
    /// Fields that always hold.
    fn spec(self, fields: &impl Serialize) -> Self;
    /// Fields that are set while they are empty.
    fn default_spec(self, fields: &impl Serialize) -> Self;
    /// Fields that only a new object gets.
    fn first_spec(self, fields: &impl Serialize) -> Self;
}

impl DesiredExt for Desired {
    fn label(self, key: &str, value: &str) -> Self {
        self.always(Patch::new().label(key, value))
    }

    fn annotation(self, key: &str, value: &str) -> Self {
        self.always(Patch::new().annotation(key, value))
    }

    fn spec(self, fields: &impl Serialize) -> Self {
        self.always(Patch::new().spec(&set_fields(fields)))
    }

    fn default_spec(self, fields: &impl Serialize) -> Self {
        self.defaults(Patch::new().spec(&set_fields(fields)))
    }

    fn first_spec(self, fields: &impl Serialize) -> Self {
        self.at_creation(Patch::new().spec(&set_fields(fields)))
    }
}
