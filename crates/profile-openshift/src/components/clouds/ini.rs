//! The INI dialect in which most cloud providers are configured.

use anyhow::ensure;

/// A heading and a line for each entry, each with its line break.
pub fn section(name: &str, entries: &[(&str, &str)]) -> anyhow::Result<String> {
    let lines = entries.iter().map(|(key, value)| {
        ensure!(
            !value.contains(char::is_control),
            "the cloud provider's {key} cannot be {value:?}"
        );
        let is_plain = !value.contains(['"', '\\', ';', '#']) && value.trim() == *value;
        let quoted = || format!("\"{}\"", value.replace('\\', r"\\").replace('"', "\\\""));
        Ok(format!(
            "{key} = {}\n",
            if is_plain { (*value).into() } else { quoted() }
        ))
    });
    Ok(format!(
        "[{name}]\n{}",
        lines.collect::<anyhow::Result<String>>()?
    ))
}
