//! Values of flags and variables, in the forms that Go programs take.

mod duration;
mod map;

use std::collections::BTreeMap;
use std::env::VarError;

use anyhow::{Context, bail};

pub use duration::{parse_duration, respell_duration, spell_duration};
pub use map::Pairs;

pub fn parse_bool(text: &str) -> anyhow::Result<bool> {
    match text {
        "1" | "t" | "T" | "true" | "TRUE" | "True" => Ok(true),
        "0" | "f" | "F" | "false" | "FALSE" | "False" => Ok(false),
        _ => bail!("expected true or false"),
    }
}

/// Every environment variable that is UTF-8.
pub fn variables() -> impl Iterator<Item = (String, String)> {
    std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
}

/// Whose environment is read.
pub enum Variables {
    Own,
    /// That of a container.
    Given(BTreeMap<String, String>),
}

impl Variables {
    /// Empty counts as not set, and an error names the variable.
    pub fn get<T, E: Into<anyhow::Error>>(
        &self,
        name: &str,
        parse: impl FnOnce(&str) -> Result<T, E>,
    ) -> anyhow::Result<Option<T>> {
        let found = match self {
            Self::Own => std::env::var(name),
            Self::Given(all) => all.get(name).cloned().ok_or(VarError::NotPresent),
        };
        match found {
            Err(VarError::NotPresent) => Ok(None),
            Err(VarError::NotUnicode(_)) => bail!("{name} is not UTF-8"),
            Ok(text) if text.is_empty() => Ok(None),
            Ok(text) => parse(&text)
                .map(Some)
                .map_err(Into::into)
                .with_context(|| format!("invalid {name}")),
        }
    }
}

/// One of this process's [`Variables`].
pub fn variable<T, E: Into<anyhow::Error>>(
    name: &str,
    parse: impl FnOnce(&str) -> Result<T, E>,
) -> anyhow::Result<Option<T>> {
    Variables::Own.get(name, parse)
}
