//! Small values that several kinds of object have.

use std::collections::BTreeMap;

use hostplane_engine::{Kind, Manifest, Patch};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use serde::Serialize;

use crate::{LabelSelector, ObjectMeta};

/// A port's number or name, or a count or percentage of pods.
pub struct NumberOrText(pub IntOrString);

impl From<u16> for NumberOrText {
    fn from(number: u16) -> Self {
        Self(IntOrString::Int(number.into()))
    }
}

/// A bare literal has this type.
impl From<i32> for NumberOrText {
    fn from(number: i32) -> Self {
        Self(IntOrString::Int(number))
    }
}

impl From<&str> for NumberOrText {
    fn from(text: &str) -> Self {
        Self(IntOrString::String(text.into()))
    }
}

/// Selects what has this label.
pub fn selector(key: &str, value: &str) -> LabelSelector {
    LabelSelector {
        match_labels: Some([(key.into(), value.into())].into()),
        match_expressions: None,
    }
}

pub(crate) fn insert(map: &mut Option<BTreeMap<String, String>>, key: &str, value: &str) {
    map.get_or_insert_default().insert(key.into(), value.into());
}

pub(crate) fn push<T>(list: &mut Option<Vec<T>>, item: T) {
    list.get_or_insert_default().push(item);
}

pub(crate) fn unless_empty(text: &str) -> Option<String> {
    (!text.is_empty()).then(|| text.into())
}

pub(crate) fn manifest(
    kind: &'static Kind,
    name: &str,
    metadata: &ObjectMeta,
    spec: &impl Serialize,
) -> Manifest {
    #[derive(Serialize)]
    struct Fields<'a> {
        metadata: &'a ObjectMeta,
    }
    Manifest::of(kind, name, &Fields { metadata }).set(Patch::new().spec(spec))
}
