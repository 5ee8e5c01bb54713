//! Checks of single fields.

use std::fmt;

use hostplane_api::FieldError;
use hostplane_api::quantity::amount;
use hostplane_engine::object::is_dns_name;

pub fn require(holds: bool, field: &str, problem: impl fmt::Display) -> Result<(), FieldError> {
    if holds {
        Ok(())
    } else {
        Err(FieldError::new(field, problem))
    }
}

pub fn check_name(field: &str, name: &str) -> Result<(), FieldError> {
    require(
        is_dns_name(name),
        field,
        format!("{name:?} is not a name of lower-case letters, digits, `-` and `.`"),
    )
}

/// Whether Kubernetes reads `text` as an amount that is not negative.
pub fn is_quantity(text: &str) -> bool {
    let number = text.trim_end_matches(char::is_alphabetic);
    let units = [
        "", "n", "u", "m", "k", "M", "G", "T", "P", "E", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei",
    ];
    units.contains(&&text[number.len()..])
        && number.parse::<f64>().is_ok_and(|number| number >= 0.0)
}

/// Of an amount of memory or storage, as Kubernetes spells it.
pub fn bytes(quantity: &str) -> Option<u64> {
    amount(&quantity.into()).map(|bytes| bytes as u64)
}

/// Whether it can be the key of a label or an annotation.
pub fn is_qualified_name(text: &str) -> bool {
    let (prefix, name) = text
        .split_once('/')
        .map_or((None, text), |(prefix, name)| (Some(prefix), name));
    prefix.is_none_or(is_dns_name) && !name.is_empty() && is_label_value(name)
}

pub fn is_label_value(text: &str) -> bool {
    let is_inner = |c: char| "-._".contains(c);
    text.len() <= 63
        && text.trim_matches(is_inner) == text
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || is_inner(c))
}
