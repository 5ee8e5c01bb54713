//! A flag that the user adds to a program's command line.

use anyhow::Context;

/// One line of a `hostplane.dev/COMPONENT-flags` annotation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ExtraFlag {
    pub name: String,
    pub value: Option<String>,
}

impl ExtraFlag {
    /// An error gives the line's number and not its text, which may hold a credential.
    pub fn parse_lines(text: &str) -> anyhow::Result<Vec<Self>> {
        let lines = text
            .lines()
            .map(str::trim)
            .zip(1..)
            .filter(|(line, _)| !line.is_empty());
        let parse = |(line, number)| {
            Self::parse(line).with_context(|| format!("line {number} is not --flag=value"))
        };
        lines.map(parse).collect()
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Those of a list with commas between them.
    pub fn items(&self) -> impl Iterator<Item = &str> {
        self.value
            .iter()
            .flat_map(|value| value.split(','))
            .map(str::trim)
            .filter(|item| !item.is_empty())
    }

    fn parse(line: &str) -> Option<Self> {
        let line = line
            .strip_prefix("--")
            .filter(|line| !line.contains('\0') && !line.contains(" --"))?;
        let (name, value) = line
            .split_once('=')
            .map_or((line, None), |(name, value)| (name, Some(value)));
        let is_name = name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && name
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
        // Kubernetes' programs read `_` as `-`.
        is_name.then(|| Self {
            name: name.replace('_', "-"),
            value: value.map(Into::into),
        })
    }
}
