//! Parts of the spec that several components read, and the faults that hold up only one component.
//!
//! A fault is worded as the parser of the whole spec would word it.

use hostplane_api::control_plane::{ExternalIp, Kms, LocalReference, OAuth};
use hostplane_api::{FieldError, views};
use hostplane_engine::to_json;
use serde::de::value::Error;
use serde::de::{DeserializeOwned, Error as _, IntoDeserializer};

use crate::config::Config;

impl Config<'_> {
    /// The name of the ConfigMap.
    pub fn additional_trust_bundle(&self) -> Option<&str> {
        named(&self.spec.additional_trust_bundle)
    }

    pub(super) fn external_ips(&self) -> Option<&ExternalIp> {
        self.spec
            .configuration
            .network
            .as_ref()?
            .external_ip
            .as_ref()
    }

    pub(super) fn key_service(&self) -> Option<&Kms> {
        self.spec.secret_encryption.as_ref()?.kms.as_ref()
    }

    pub(super) fn oauth_settings(&self) -> Option<&OAuth> {
        self.spec.configuration.oauth.as_deref()
    }

    /// As the spec spells it, such as `AWS`.
    pub(super) fn platform_type(&self) -> String {
        views::read(&to_json(&self.platform))
    }
}

/// `None` if the reference is absent or has no name.
pub fn named(reference: &Option<LocalReference>) -> Option<&str> {
    reference.as_ref()?.get()
}

pub fn unless_empty(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.is_empty())
}

pub fn missing(block: &str, field: &'static str) -> FieldError {
    FieldError::new(block, Error::missing_field(field))
}

/// Fails at the first of the block's fields that has no text.
pub fn require(block: &str, fields: &[(&'static str, &str)]) -> Result<(), FieldError> {
    let empty = fields.iter().find(|(_, text)| text.is_empty());
    empty.map_or(Ok(()), |(field, _)| Err(missing(block, field)))
}

pub fn unknown_word(field: &str, word: &str, expected: &'static [&'static str]) -> FieldError {
    FieldError::new(field, Error::unknown_variant(word, expected))
}

/// The number as the narrower type that its program takes.
pub fn narrow<T: DeserializeOwned>(
    field: &str,
    number: Option<i64>,
) -> Result<Option<T>, FieldError> {
    let narrowed = number.map(|number| T::deserialize(number.into_deserializer()));
    narrowed
        .transpose()
        .map_err(|error: Error| FieldError::new(field, error))
}
