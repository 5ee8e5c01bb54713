//! Taking secrets out of a dump: from Secrets, and from wherever else their values turn up.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use base64::prelude::{BASE64_STANDARD, Engine};
use hostplane_api::guest::MANIFESTS_PREFIX;
use hostplane_api::workers::token;
use hostplane_engine::{Live, Patch, kinds};
use serde::Serialize;
use serde_json::Value;

const MARK: &str = "<redacted>";
/// A shorter value cannot be told from ordinary text.
const SHORTEST: usize = 6;
/// Entries of a pool's token that are no secret, and that the rest of a dump is about.
const PUBLIC_ENTRIES: [&str; 5] = [
    token::RELEASE,
    token::ARCH,
    token::REASON,
    token::MESSAGE,
    "release-version",
];
const TELLING_WORDS: [&str; 4] = ["secret", "password", "token", "auth"];

/// A merge patch. The items of a list come without their kind.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Changes {
    api_version: String,
    kind: &'static str,
    metadata: Bookkeeping,
    #[serde(skip_serializing_if = "Option::is_none")]
    data: Option<BTreeMap<String, String>>,
    /// It is written as null, which removes the field.
    #[serde(skip_serializing_if = "Option::is_none")]
    binary_data: Option<()>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Bookkeeping {
    /// It is written as null, which removes the field.
    managed_fields: (),
}

/// The values to take out, the longest first.
pub struct Redaction(Vec<String>);

impl Redaction {
    pub fn of(objects: &[Live]) -> Self {
        let mut values = BTreeSet::new();
        for object in objects {
            let entries = if object.kind() == kinds::SECRET {
                object.data()
            } else {
                Default::default()
            };
            let is_public = |name: &str| {
                object.annotation(token::IS_TOKEN).is_some() && PUBLIC_ENTRIES.contains(&name)
            };
            for (_, bytes) in entries
                .iter()
                .filter(|(name, bytes)| !is_public(name) && bytes.len() >= SHORTEST)
            {
                values.insert(BASE64_STANDARD.encode(bytes));
                let text = str::from_utf8(bytes).unwrap_or_default();
                values.insert(text.trim().into());
                // A log may have one line of a key, or the key with its line breaks escaped.
                values.extend(
                    text.lines()
                        .filter(|line| text.contains("PRIVATE KEY") && !line.starts_with('-'))
                        .map(Into::into),
                );
                credentials_in(&serde_json::from_str(text).unwrap_or_default(), &mut values);
            }
            strings_in(object.json(), &mut |text| {
                values.extend(
                    text.split_whitespace()
                        .flat_map(credentials_of)
                        .map(Into::into),
                )
            });
        }
        let mut values: Vec<_> = values
            .into_iter()
            .filter(|value| value.len() >= SHORTEST)
            .collect();
        values.sort_by_key(|value| Reverse(value.len()));
        Self(values)
    }

    pub fn of_text(&self, text: &str) -> String {
        self.0.iter().fold(text.into(), |text, value| {
            if text.contains(value) {
                text.replace(value, MARK)
            } else {
                text
            }
        })
    }

    /// Of a Secret's entries, the names and sizes stay. The owner's manifests may hold Secrets, so theirs do too.
    pub fn of_object(&self, live: Live) -> Value {
        let kind = live.kind();
        let size = |(name, bytes): (String, Vec<u8>)| (name, format!("<{} bytes>", bytes.len()));
        let has_manifests = kind == kinds::CONFIG_MAP && live.name().starts_with(MANIFESTS_PREFIX);
        let changes = Changes {
            api_version: kind.api_version(),
            kind: kind.name,
            metadata: Bookkeeping { managed_fields: () },
            binary_data: has_manifests.then_some(()),
            data: (kind == kinds::SECRET || has_manifests)
                .then(|| live.data().into_iter().map(size).collect()),
        };
        // kubectl keeps a copy of the whole object in this annotation.
        let patch = Patch::of(&changes)
            .annotation("kubectl.kubernetes.io/last-applied-configuration", None);
        let mut object = live.into_json();
        json_patch::merge(&mut object, patch.json());
        self.clean(&mut object);
        object
    }

    fn clean(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.of_text(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.clean(item)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.clean(field)),
            _ => {}
        }
    }
}

fn strings_in(value: &Value, visit: &mut impl FnMut(&str)) {
    value.as_str().map(&mut *visit);
    let fields = value
        .as_object()
        .into_iter()
        .flat_map(|fields| fields.values());
    fields
        .chain(value.as_array().into_iter().flatten())
        .for_each(|inner| strings_in(inner, visit));
}

/// Such as the `auth` of a pull secret.
fn credentials_in(json: &Value, values: &mut BTreeSet<String>) {
    for (name, field) in json.as_object().into_iter().flatten() {
        values.extend(
            field
                .as_str()
                .filter(|_| TELLING_WORDS.contains(&name.as_str()))
                .map(Into::into),
        );
        credentials_in(field, values);
    }
    json.as_array()
        .into_iter()
        .flatten()
        .for_each(|item| credentials_in(item, values));
}

/// What a user may have written outside a Secret: a flag's password, and a URL's password or signature.
fn credentials_of(word: &str) -> impl Iterator<Item = &str> {
    let flag = word
        .strip_prefix("--")
        .and_then(|flag| flag.split_once('='));
    let of_flag = flag.filter(|(name, _)| {
        TELLING_WORDS[..2].iter().any(|word| name.ends_with(word))
            || name.ends_with("-bearer-token")
    });
    let url = word
        .split_once("://")
        .and_then(|(_, rest)| rest.split('"').next())
        .unwrap_or_default();
    let of_user = url
        .split('/')
        .next()
        .and_then(|authority| authority.rsplit_once('@'))
        .map(|(user, _)| user);
    [
        of_flag.map(|(_, value)| value),
        of_user,
        url.split_once('?').map(|(_, query)| query),
    ]
    .into_iter()
    .flatten()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_owners_manifests_stay_out() {
        let metadata = json!({ "name": "manifests-a" });
        let object = json!({ "metadata": metadata, "data": { "a": "hunter2" }, "binaryData": { "b": "YWJj" } });
        let clean = Redaction::of(&[]).of_object(Live::new(kinds::CONFIG_MAP, object));
        assert_eq!(clean["data"], json!({ "a": "<7 bytes>", "b": "<3 bytes>" }));
        assert_eq!(clean["binaryData"], Value::Null);
    }
}
