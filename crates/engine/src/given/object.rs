//! One object of a user's.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::{Context, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::object::{self, Fields};
use crate::{Kind, kinds};

/// What a server has added to an object that was saved with `kubectl get`.
const SERVERS_METADATA: [&str; 5] = [
    "creationTimestamp",
    "generation",
    "managedFields",
    "resourceVersion",
    "uid",
];
/// A shorter value cannot be told from the words of a message.
const SHORTEST_SECRET: usize = 4;

/// Which object is meant, before discovery has said whether its kind has namespaces.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Address {
    pub api_version: String,
    pub kind: String,
    pub namespace: Option<String>,
    pub name: String,
}

impl Address {
    pub fn is(&self, kind: &Kind) -> bool {
        self.group() == kind.group && self.kind == kind.name
    }

    /// It is the same in every version of the kind.
    pub fn identity(&self) -> [String; 4] {
        [
            self.group(),
            &self.kind,
            self.namespace_or_default(),
            &self.name,
        ]
        .map(Into::into)
    }

    pub(super) fn group(&self) -> &str {
        self.api_version.split_once('/').unwrap_or_default().0
    }

    pub(super) fn namespace_or_default(&self) -> &str {
        self.namespace.as_deref().unwrap_or("default")
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(f, "{} {namespace}/{}", self.kind, self.name),
            None => write!(f, "{} {}", self.kind, self.name),
        }
    }
}

/// Not `Debug`, since it may be a Secret.
#[derive(PartialEq)]
pub struct Given {
    pub address: Address,
    pub(super) body: Value,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Head {
    api_version: Option<String>,
    kind: Option<String>,
    metadata: Option<Names>,
}

#[derive(Default, Deserialize)]
struct Names {
    name: Option<String>,
    namespace: Option<String>,
}

impl Given {
    pub(super) fn new(mut fields: Map<String, Value>) -> anyhow::Result<Self> {
        let head = Head::deserialize(&fields).context("its kind or name is malformed")?;
        let names = head.metadata.unwrap_or_default();
        let filled = |text: Option<String>| text.filter(|text| !text.is_empty());
        let address = Address {
            api_version: filled(head.api_version).context("it has no apiVersion")?,
            kind: filled(head.kind).context("it has no kind")?,
            namespace: filled(names.namespace),
            name: filled(names.name).context("it has no metadata.name")?,
        };
        fields.remove("status");
        if let Some(Value::Object(metadata)) = fields.get_mut("metadata") {
            metadata.retain(|field, _| !SERVERS_METADATA.contains(&field.as_str()));
        }
        if address.is(kinds::SECRET) {
            encode_entries(&mut fields).with_context(|| address.to_string())?;
        }
        // Kubernetes fills these in, and each apply would empty them again.
        if address.is(kinds::CLUSTER_ROLE) && fields.contains_key("aggregationRule") {
            fields.remove("rules");
        }
        Ok(Self {
            address,
            body: fields.into(),
        })
    }

    pub fn remove_label(&mut self, key: &str) {
        if let Some(Value::Object(labels)) = self.body.pointer_mut("/metadata/labels") {
            labels.remove(key);
        }
    }

    /// A message about this object, without the values that it has if it is a Secret.
    pub fn redact(&self, message: String) -> String {
        if !self.address.is(kinds::SECRET) {
            return message;
        }
        let mut forms = Vec::new();
        for bytes in object::data(kinds::SECRET, &self.body).into_values() {
            forms.push(BASE64_STANDARD.encode(&bytes));
            forms.extend(String::from_utf8_lossy(&bytes).lines().map(String::from));
        }
        forms.retain(|form| form.len() >= SHORTEST_SECRET);
        forms.sort_by_key(|form| std::cmp::Reverse(form.len()));
        forms
            .iter()
            .fold(message, |text, form| text.replace(form, "<redacted>"))
    }
}

/// Moves `stringData` into `data`, where an apply can own it. The entries are checked here, because
/// the API server would quote one of the wrong type.
fn encode_entries(secret: &mut Map<String, Value>) -> anyhow::Result<()> {
    let mut encoded = BTreeMap::new();
    for (field, is_base64) in [("data", true), ("stringData", false)] {
        let entries = match secret.remove(field).unwrap_or_default() {
            Value::Object(entries) => entries,
            Value::Null => continue,
            _ => bail!("{field} is not a map"),
        };
        for (key, value) in entries {
            ensure!(
                value.is_string() || value.is_null(),
                "{field}.{key} is not text; put it in quotes"
            );
            let bytes = match is_base64 {
                true => BASE64_STANDARD
                    .decode(value.text().replace(['\r', '\n'], ""))
                    .ok(),
                false => Some(value.text().into()),
            };
            let bytes = bytes.with_context(|| format!("{field}.{key} is not in base64"))?;
            encoded.insert(key, bytes);
        }
    }
    if !encoded.is_empty() {
        secret.insert("data".into(), object::encode_data(kinds::SECRET, &encoded));
    }
    Ok(())
}
