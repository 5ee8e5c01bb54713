//! The forms of an annotation's value, each as a check of ours and as one in CEL.

use serde_json::json;

use super::items;

/// The type of an annotation's value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    Text,
    OneOf(&'static [&'static str]),
    ListOf(&'static [&'static str]),
    Count,
    /// A whole number above zero, from the first to the second.
    Between(u16, u16),
    Pairs,
    Flags,
    Files,
}

impl Syntax {
    pub fn accepts(&self, value: &str) -> bool {
        match self {
            Self::Text => true,
            Self::OneOf(words) => words.contains(&value),
            Self::ListOf(words) => items(value).all(|item| words.contains(&item)),
            Self::Count => {
                (1..20).contains(&value.len())
                    && !value.starts_with('0')
                    && value.bytes().all(|byte| byte.is_ascii_digit())
            }
            Self::Between(least, most) => {
                Self::Count.accepts(value)
                    && value
                        .parse()
                        .is_ok_and(|number| (*least..=*most).contains(&number))
            }
            Self::Pairs => items(value).all(|item| item.contains('=')),
            Self::Flags => value
                .lines()
                .map(str::trim)
                .all(|line| line.is_empty() || line.starts_with("--")),
            Self::Files => items(value)
                .all(|item| item.starts_with("secret/") || item.starts_with("configmap/")),
        }
    }

    /// The same as [`Self::accepts`], of the expression `value`.
    pub fn in_cel(&self, value: &str) -> String {
        let each = |test: &str| {
            format!(
                r"{value}.replace('\n', ',').split(',').map(one, one.trim()).all(item, item == '' || {test})"
            )
        };
        match self {
            Self::Text => "true".into(),
            Self::OneOf(words) => format!("{value} in {}", json!(words)),
            Self::ListOf(words) => each(&format!("item in {}", json!(words))),
            Self::Count => format!("{value}.matches('^[1-9][0-9]{{0,18}}$')"),
            Self::Between(least, most) => format!(
                "{value}.matches('^[1-9][0-9]{{0,4}}$') && int({value}) >= {least} && int({value}) <= {most}"
            ),
            Self::Pairs => each("item.contains('=')"),
            Self::Flags => {
                format!(
                    r"{value}.split('\n').all(line, line.trim() == '' || line.trim().startsWith('--'))"
                )
            }
            Self::Files => each("item.startsWith('secret/') || item.startsWith('configmap/')"),
        }
    }

    pub fn expectation(&self) -> String {
        match self {
            Self::Text => "expected text".into(),
            Self::OneOf([first, second]) => format!("expected {first} or {second}"),
            Self::OneOf(words) => format!("expected one of {}", words.join(", ")),
            Self::ListOf(words) => format!("expected any of {}", words.join(", ")),
            Self::Count => "expected a number above zero".into(),
            Self::Between(least, most) => format!("expected a number from {least} to {most}"),
            Self::Pairs => "expected NAME=VALUE, with commas between several".into(),
            Self::Flags => "expected one --flag=value on each line".into(),
            Self::Files => {
                "expected secret/NAME or configmap/NAME, with commas between several".into()
            }
        }
    }
}
