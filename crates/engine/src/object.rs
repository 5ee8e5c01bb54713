//! Reading objects that are plain JSON.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use crate::{Kind, kinds};

/// The entries of a Secret or a ConfigMap.
pub type Data = BTreeMap<String, Vec<u8>>;

/// Accessors for which a missing field is an empty one, as it is in Go.
pub trait Fields {
    fn text(&self) -> &str;
    fn items(&self) -> &[Value];
    fn count(&self) -> u64;
    fn name(&self) -> &str;
    fn namespace(&self) -> &str;
    fn uid(&self) -> &str;
    fn label(&self, key: &str) -> Option<&str>;
    fn annotation(&self, key: &str) -> Option<&str>;
    fn is_being_deleted(&self) -> bool;
    fn condition(&self, name: &str) -> Option<&Value>;
}

impl Fields for Value {
    fn text(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    fn items(&self) -> &[Value] {
        self.as_array().map_or(&[], Vec::as_slice)
    }

    fn count(&self) -> u64 {
        self.as_u64().unwrap_or_default()
    }

    fn name(&self) -> &str {
        self["metadata"]["name"].text()
    }

    fn namespace(&self) -> &str {
        self["metadata"]["namespace"].text()
    }

    fn label(&self, key: &str) -> Option<&str> {
        self["metadata"]["labels"][key].as_str()
    }

    fn annotation(&self, key: &str) -> Option<&str> {
        self["metadata"]["annotations"][key].as_str()
    }

    fn uid(&self) -> &str {
        self["metadata"]["uid"].text()
    }

    fn is_being_deleted(&self) -> bool {
        !self["metadata"]["deletionTimestamp"].is_null()
    }

    fn condition(&self, name: &str) -> Option<&Value> {
        self["status"]["conditions"]
            .items()
            .iter()
            .find(|condition| condition["type"] == name)
    }
}

pub fn data(kind: &Kind, object: &Value) -> Data {
    let entries = |(field, is_base64): (&str, bool)| {
        let entries = object[field].as_object().into_iter().flatten();
        entries.map(move |(key, value)| (key.clone(), decode(value, is_base64)))
    };
    data_fields(kind).into_iter().flat_map(entries).collect()
}

pub(crate) fn entry(kind: &Kind, object: &Value, key: &str) -> Option<Vec<u8>> {
    let mut fields = data_fields(kind).into_iter();
    fields.find_map(|(field, is_base64)| Some(decode(object[field].get(key)?, is_base64)))
}

/// Each with whether its entries are in base64.
fn data_fields(kind: &Kind) -> [(&'static str, bool); 2] {
    [("data", kind == kinds::SECRET), ("binaryData", true)]
}

fn decode(entry: &Value, is_base64: bool) -> Vec<u8> {
    match is_base64 {
        true => BASE64_STANDARD.decode(entry.text()).unwrap_or_default(),
        false => entry.text().into(),
    }
}

/// The field `data` of a Secret or a ConfigMap.
pub fn encode_data(kind: &Kind, data: &Data) -> Value {
    let encode = |bytes: &[u8]| {
        if kind == kinds::SECRET {
            BASE64_STANDARD.encode(bytes)
        } else {
            String::from_utf8_lossy(bytes).into()
        }
    };
    data.iter()
        .map(|(key, bytes)| (key.clone(), encode(bytes)))
        .collect()
}

/// Whether `text` can be the name of an object, or of a host.
pub fn is_dns_name(text: &str) -> bool {
    let is_label = |label: &str| {
        !label.is_empty()
            && label.trim_matches('-') == label
            && label
                .chars()
                .all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-'))
    };
    text.len() <= 253 && text.split('.').all(is_label)
}

pub fn pod_template<'a>(kind: &Kind, workload: &'a Value) -> &'a Value {
    path_to_template(kind)
        .iter()
        .fold(workload, |value, key| &value[key])
}

/// For a planned object, whose fields on the way are objects or missing.
pub fn pod_template_mut<'a>(kind: &Kind, workload: &'a mut Value) -> &'a mut Value {
    path_to_template(kind)
        .iter()
        .fold(workload, |value, key| &mut value[key])
}

fn path_to_template(kind: &Kind) -> &'static [&'static str] {
    if kind == kinds::CRON_JOB {
        &["spec", "jobTemplate", "spec", "template"]
    } else {
        &["spec", "template"]
    }
}

pub fn random_uuid() -> anyhow::Result<String> {
    let mut bytes = [0; 16];
    aws_lc_rs::rand::fill(&mut bytes)
        .map_err(|_| anyhow::anyhow!("the system gave no random bytes"))?;
    Ok(uuid::Builder::from_random_bytes(bytes)
        .into_uuid()
        .to_string())
}
