use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A Kubernetes quantity above zero, such as `8Gi` or `0.5`, kept as it was written.
#[derive(Clone, Deserialize, Serialize)]
#[serde(try_from = "Value")]
pub struct Quantity(Value);

/// A number or a text where a [`Quantity`] belongs. It is unchecked, so that a wrong one leaves the
/// rest of a spec readable.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(transparent)]
pub struct Amount(#[schemars(schema_with = "crate::schema::int_or_string")] pub Value);

#[derive(Debug, thiserror::Error)]
#[error("{0} is not a quantity above zero")]
pub struct NotAQuantity(Value);

impl Quantity {
    pub fn of(text: &'static str) -> Self {
        Self(text.into())
    }
}

impl TryFrom<Value> for Quantity {
    type Error = NotAQuantity;

    fn try_from(value: Value) -> Result<Self, NotAQuantity> {
        match amount(&value) {
            // A schema takes a whole number or a string, and no other number.
            Some(amount) if amount > 0.0 => Ok(Self(if value.is_f64() {
                value.to_string().into()
            } else {
                value
            })),
            _ => Err(NotAQuantity(value)),
        }
    }
}

/// The number that a quantity stands for, however it is spelled.
pub fn amount(value: &Value) -> Option<f64> {
    const UNITS: [char; 6] = ['K', 'M', 'G', 'T', 'P', 'E'];
    let Some(text) = value.as_str() else {
        return value.as_f64();
    };
    let (number, suffix) = text.split_at(text.trim_end_matches(char::is_alphabetic).len());
    let number: f64 = number.parse().ok()?;
    let power = |unit| {
        UNITS
            .iter()
            .zip(1..)
            .find(|(known, _)| **known == unit)
            .map(|(_, power)| power)
    };
    let amount = match Vec::from_iter(suffix.chars())[..] {
        [] => number,
        ['m'] => number / 1000.0,
        ['k'] => number * 1000.0,
        [unit] if unit != 'K' => number * 1000_f64.powi(power(unit)?),
        [unit, 'i'] => number * 1024_f64.powi(power(unit)?),
        _ => return None,
    };
    Some(amount).filter(|amount| amount.is_finite())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn spellings_of_one_amount_are_equal() {
        for (one, other) in [
            ("8Gi", json!("8192Mi")),
            ("1.5Gi", json!("1536Mi")),
            ("2000m", json!(2)),
            ("1k", json!("1e3")),
        ] {
            assert_eq!(amount(&json!(one)).unwrap(), amount(&other).unwrap());
        }
        for bad in ["", "Gi", "8GB", "8K", "-1Gi", "0", "inf", "1e999", "8é"] {
            assert!(Quantity::try_from(json!(bad)).is_err(), "{bad}");
        }
    }
}
