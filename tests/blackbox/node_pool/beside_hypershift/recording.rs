//! What an operator has written for its pools, as one value for each path.

use std::collections::BTreeMap;

use hostplane_engine::kinds;
use hostplane_engine::object::{self, Fields};
use hostplane_runtime::yaml;
use serde_json::{Value, json};

pub type Recording = BTreeMap<String, Value>;

/// Hashes and tokens are left out, and so is what Go writes of an unset field.
pub fn record(objects: &[Value]) -> Recording {
    let mut recording = Recording::new();
    for object in objects {
        let metadata = &object["metadata"];
        let owners = metadata["ownerReferences"].items().iter();
        let content = json!({
            "labels": metadata["labels"],
            "annotations": metadata["annotations"],
            "owners": Vec::from_iter(owners.map(|owner| &owner["kind"])),
            "spec": object["spec"],
            "data": entries(object),
            "immutable": object["immutable"],
        });
        let name = format!("{}/{}", object["kind"].text(), without_hash(object.name()));
        flatten(&name, &content, &mut recording);
    }
    recording
}

/// A line for each path that differs, unless one of the `known` patterns covers it. It also returns the patterns that cover nothing.
pub fn compare<'a>(
    theirs: &Recording,
    ours: &Recording,
    known: &'a str,
) -> (Vec<String>, Vec<&'a str>) {
    let patterns = Vec::from_iter(
        known
            .lines()
            .filter_map(|line| Some(line.split_once(" # ")?.0)),
    );
    let paths = std::collections::BTreeSet::from_iter(theirs.keys().chain(ours.keys()));
    let differing = Vec::from_iter(
        paths
            .into_iter()
            .filter(|path| theirs.get(*path) != ours.get(*path)),
    );
    let show =
        |value: Option<&Value>| format!("{:.200}", value.unwrap_or(&Value::Null).to_string());
    let unknown = differing
        .iter()
        .filter(|path| !patterns.iter().any(|pattern| matches(pattern, path)));
    let lines = unknown.map(|path| {
        format!(
            "{path}: {} there, {} here",
            show(theirs.get(*path)),
            show(ours.get(*path))
        )
    });
    let is_stale = |pattern: &&str| !differing.iter().any(|path| matches(pattern, path));
    (
        lines.collect(),
        patterns.iter().copied().filter(is_stale).collect(),
    )
}

/// `*` stands for any text.
fn matches(pattern: &str, text: &str) -> bool {
    match pattern.split_once('*') {
        None => pattern == text,
        Some((start, rest)) => text
            .strip_prefix(start)
            .is_some_and(|text| (0..=text.len()).any(|skipped| matches(rest, &text[skipped..]))),
    }
}

fn entries(object: &Value) -> Value {
    let kind = if object["kind"] == "Secret" {
        kinds::SECRET
    } else {
        kinds::CONFIG_MAP
    };
    let entry = |(key, bytes): (String, Vec<u8>)| {
        let value = match (object.name().starts_with("token-"), key.as_str()) {
            (true, "token") => "random".into(),
            (true, "config") => documents(&hostplane_ignition::decode(&bytes).unwrap()),
            (_, "value") => without_token(serde_json::from_slice(&bytes).unwrap()),
            _ => String::from_utf8_lossy(&bytes).into(),
        };
        (key, value)
    };
    object::data(kind, object).into_iter().map(entry).collect()
}

/// By their names.
fn documents(text: &str) -> Value {
    let named = |mut document: Value| {
        if let Some(files) = document.pointer_mut("/spec/config/storage/files") {
            let by_path = |file: &Value| (file["path"].text().to_owned(), file.clone());
            *files = files.items().iter().map(by_path).collect();
        }
        (document.name().to_owned(), document)
    };
    yaml::documents(text)
        .unwrap()
        .into_iter()
        .map(named)
        .collect()
}

fn without_token(mut user_data: Value) -> Value {
    let headers = &mut user_data["ignition"]["config"]["merge"][0]["httpHeaders"];
    let header = |header: &Value| match header["name"].text() {
        "Authorization" => (
            "Authorization".to_owned(),
            json!(header["value"].text().starts_with("Bearer ")),
        ),
        name => (name.to_owned(), header["value"].clone()),
    };
    *headers = headers.items().iter().map(header).collect();
    user_data
}

fn without_hash(text: &str) -> String {
    let is_hash = |word: &str| word.len() == 8 && word.bytes().all(|byte| byte.is_ascii_hexdigit());
    let words = text
        .split('-')
        .map(|word| if is_hash(word) { "HASH" } else { word });
    Vec::from_iter(words).join("-")
}

fn flatten(path: &str, value: &Value, into: &mut Recording) {
    match value {
        Value::Object(fields) => fields
            .iter()
            .for_each(|(key, field)| flatten(&format!("{path}.{key}"), field, into)),
        Value::Array(items) => (items.iter().enumerate())
            .for_each(|(index, item)| flatten(&format!("{path}[{index}]"), item, into)),
        Value::Null => {}
        Value::String(text) if text.is_empty() => {}
        // The token Secret's guards are hashes too, and must agree.
        Value::String(text) if !path.ends_with("-hash") => {
            drop(into.insert(path.into(), without_hash(text).into()))
        }
        _ => drop(into.insert(path.into(), value.clone())),
    }
}
