//! YAML as Kubernetes tools read and write it.

mod edit;
mod outline;

use std::cell::Cell;

use anyhow::anyhow;
use serde::de::{Deserialize, DeserializeSeed, Deserializer};
use serde_json::Value;

pub use self::edit::{Step, set};
pub use crate::json::Budget;
use crate::json::Builder;

thread_local! {
    /// Of the text that is being read. The parsers of streams take a type, and no state.
    static BUDGET: Cell<Budget> = Cell::default();
}

struct Document(Value);

impl<'de> Deserialize<'de> for Document {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        BUDGET
            .with(|budget| Builder::refusing(budget).deserialize(input))
            .map(Self)
    }
}

/// Reads every document of a YAML or JSON text. Empty documents are left out.
pub fn documents(text: &str) -> anyhow::Result<Vec<Value>> {
    documents_within(text, &mut Budget::default())
}

/// The same, for texts that share one budget.
pub fn documents_within(text: &str, budget: &mut Budget) -> anyhow::Result<Vec<Value>> {
    let text = text.trim_start_matches('\u{feff}');
    BUDGET.set(*budget);
    let documents: Vec<Document> = match serde_json::Deserializer::from_str(text)
        .into_iter()
        .collect()
    {
        Ok(documents) => documents,
        Err(over_budget) if serde_json::Error::is_data(&over_budget) => {
            return Err(over_budget.into());
        }
        Err(_) => {
            BUDGET.set(*budget);
            // No snippet: the lines around a fault may belong to a Secret.
            let mut options =
                serde_saphyr::options! { with_snippet: false, legacy_octal_numbers: true };
            // What aliases repeat may be a few times the text, and no more.
            options.alias_limits.max_total_replayed_events =
                text.len().saturating_mul(4).min(crate::json::MAX_VALUES);
            serde_saphyr::from_multiple_with_options(text, options)
                .map_err(|error| anyhow!("{error}"))?
        }
    };
    *budget = BUDGET.get();
    Ok(documents
        .into_iter()
        .map(|Document(value)| value)
        .filter(|document| !document.is_null())
        .collect())
}

pub fn to_string(value: &Value) -> anyhow::Result<String> {
    let no_folding = serde_saphyr::ser_options! { folded_wrap_chars: usize::MAX };
    serde_saphyr::to_string_with_options(value, no_folding).map_err(|error| anyhow!("{error}"))
}

/// Writes each value as a document of its own.
pub fn to_stream<'a>(values: impl IntoIterator<Item = &'a Value>) -> anyhow::Result<String> {
    values
        .into_iter()
        .map(|value| Ok(format!("---\n{}", to_string(value)?)))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn aliases_work_and_cannot_multiply_a_text() {
        assert_eq!(
            documents("a: &a {k: 1}\nb: {<<: *a, l: 2}").unwrap()[0]["b"]["k"],
            1
        );
        let level = |n: usize| {
            format!(
                "l{n}: &l{n} [{}]\n",
                vec![format!("*l{}", n - 1); 9].join(",")
            )
        };
        let lists = format!("l0: &l0 x\n{}", (1..=4).map(level).collect::<String>());
        assert!(documents(&lists).unwrap_err().to_string().contains("alias"));
        let texts = format!(
            "a: &a {}\nb: [{}]",
            "x".repeat(1 << 20),
            vec!["*a"; 20].join(",")
        );
        assert!(
            documents(&texts)
                .unwrap_err()
                .to_string()
                .contains("16 MiB")
        );
    }

    #[test]
    fn texts_that_share_a_budget_are_refused_once_it_is_spent() {
        let (half, mut budget) = (
            format!("[{}0]", "0,".repeat(crate::json::MAX_VALUES / 2)),
            Budget::default(),
        );
        assert!(documents_within(&half, &mut budget).is_ok());
        assert!(
            documents_within(&half, &mut budget)
                .unwrap_err()
                .to_string()
                .contains("100000 values")
        );
    }
}
