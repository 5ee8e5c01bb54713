use std::collections::BTreeMap;
use std::str::FromStr;

use anyhow::{Context, bail, ensure};

/// One occurrence of a `key=value,key=value` flag.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pairs(Vec<(String, String)>);

impl Pairs {
    /// Joins the occurrences of a flag; the last value of a key wins.
    pub fn merge(occurrences: &[Self]) -> BTreeMap<String, String> {
        let pairs = occurrences.iter().flat_map(|pairs| pairs.0.iter().cloned());
        // A lone `=` is how HyperShift passes an empty map.
        pairs
            .filter(|(key, value)| !(key.is_empty() && value.is_empty()))
            .collect()
    }
}

impl FromStr for Pairs {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        let fields = match text.matches('=').count() {
            0 => bail!("expected key=value"),
            1 => vec![text.trim_matches('"').to_owned()],
            _ => csv_record(text)?,
        };
        let pair = |field: &String| {
            let (key, value) = field
                .split_once('=')
                .with_context(|| format!("{field:?} is not key=value"))?;
            Ok((key.to_owned(), value.to_owned()))
        };
        fields
            .iter()
            .map(pair)
            .collect::<anyhow::Result<_>>()
            .map(Self)
    }
}

fn csv_record(text: &str) -> anyhow::Result<Vec<String>> {
    let mut fields = Vec::new();
    let mut rest = text;
    loop {
        let (field, tail) = match rest.strip_prefix('"') {
            Some(quoted) => unquote(quoted)?,
            None => {
                let (field, tail) = rest.split_at(rest.find(',').unwrap_or(rest.len()));
                ensure!(
                    !field.contains('"'),
                    "a pair that holds a quote must be quoted as a whole"
                );
                (field.to_owned(), tail)
            }
        };
        fields.push(field);
        if tail.is_empty() {
            return Ok(fields);
        }
        rest = tail
            .strip_prefix(',')
            .context("expected a comma after the closing quote")?;
    }
}

/// Reads up to the closing quote, and returns the field and what follows it.
fn unquote(mut rest: &str) -> anyhow::Result<(String, &str)> {
    let mut field = String::new();
    loop {
        let (part, tail) = rest.split_once('"').context("a quote is never closed")?;
        field.push_str(part);
        match tail.strip_prefix('"') {
            Some(tail) => rest = tail,
            None => return Ok((field, tail)),
        }
        field.push('"');
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn merged(occurrences: &[&str]) -> String {
        let parsed: Vec<Pairs> = occurrences
            .iter()
            .map(|text| text.parse().unwrap())
            .collect();
        format!("{:?}", Pairs::merge(&parsed))
    }

    #[test]
    fn reads_every_form_of_go() {
        assert_eq!(merged(&["="]), "{}");
        assert_eq!(merged(&["\"a=1,2\""]), r#"{"a": "1,2"}"#);
        assert_eq!(merged(&["a=1,b=x=y"]), r#"{"a": "1", "b": "x=y"}"#);
        assert_eq!(merged(&["a=1,b=2", "a=3"]), r#"{"a": "3", "b": "2"}"#);
    }

    #[test]
    fn refuses_what_is_no_map() {
        for text in [
            "",
            "a",
            "a=1,b,c=2",
            "a=1,\"b=2",
            "\"a=1\"x,b=2",
            "a=\"1\",b=2",
        ] {
            assert!(text.parse::<Pairs>().is_err(), "{text}");
        }
    }

    proptest! {
        #[test]
        fn quoted_pairs_come_back(pairs in prop::collection::vec(("[a-z,\"]{1,6}", "[a-zé=,\" ]{0,8}"), 2..5)) {
            let fields: Vec<_> =
                pairs.iter().map(|(key, value)| format!("\"{}\"", format!("{key}={value}").replace('"', "\"\""))).collect();
            prop_assert_eq!(fields.join(",").parse::<Pairs>().unwrap(), Pairs(pairs));
        }

        #[test]
        fn no_key_holds_an_equals_sign(text in "[a=,\"é]{0,12}") {
            if let Ok(Pairs(pairs)) = text.parse() {
                prop_assert!(!pairs.is_empty() && pairs.iter().all(|(key, _)| !key.contains('=')));
            }
        }
    }
}
