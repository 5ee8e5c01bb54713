//! Checks of single fields.

use std::fmt;

use hostplane_api::FieldError;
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
