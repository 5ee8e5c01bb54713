//! YAML as Kubernetes tools read and write it.

use anyhow::anyhow;
use serde_json::Value;

/// Reads every document of a YAML or JSON text. Empty documents are left out.
pub fn documents(text: &str) -> anyhow::Result<Vec<Value>> {
    let text = text.trim_start_matches('\u{feff}');
    let json: Result<_, _> = serde_json::Deserializer::from_str(text).into_iter().collect();
    if let Ok(documents) = json {
        return Ok(documents);
    }
    // No snippet: the lines around a fault may belong to a Secret.
    let options = serde_saphyr::options! { with_snippet: false, legacy_octal_numbers: true };
    let documents: Vec<Value> =
        serde_saphyr::from_multiple_with_options(text, options).map_err(|error| anyhow!("{error}"))?;
    Ok(documents.into_iter().filter(|document| !document.is_null()).collect())
}

pub fn to_string(value: &Value) -> anyhow::Result<String> {
    let no_folding = serde_saphyr::ser_options! { folded_wrap_chars: usize::MAX };
    serde_saphyr::to_string_with_options(value, no_folding).map_err(|error| anyhow!("{error}"))
}

/// Writes each value as a document of its own.
pub fn to_stream<'a>(values: impl IntoIterator<Item = &'a Value>) -> anyhow::Result<String> {
    values.into_iter().map(|value| Ok(format!("---\n{}", to_string(value)?))).collect()
}
