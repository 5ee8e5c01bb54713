//! Keeping what another operator wrote while it means the same, so that taking over restarts few pods.

use hostplane_engine::object::{Fields, data, encode_data, pod_template, pod_template_mut};
use hostplane_engine::patch::is_empty;
use hostplane_engine::{Manifest, kinds};
use hostplane_runtime::yaml;
use serde_json::Value;

pub fn keep(planned: &mut Manifest, live: &Value) {
    let kind = planned.id.kind;
    if kinds::WORKLOADS.contains(&kind) {
        keep_order(
            &mut pod_template_mut(kind, &mut planned.body)["spec"],
            &pod_template(kind, live)["spec"],
        );
    } else if [kinds::CONFIG_MAP, kinds::SECRET].contains(&kind) {
        let (ours, mut theirs) = (data(kind, &planned.body), data(kind, live));
        theirs.retain(|key, theirs| {
            ours.get(key)
                .is_some_and(|ours| ours != theirs && means_the_same(ours, theirs))
        });
        for (key, text) in encode_data(kind, &theirs).as_object().into_iter().flatten() {
            planned.body["data"][key] = text.clone();
        }
    }
}

/// Go writes every field of a struct, set or not.
fn means_the_same(ours: &[u8], theirs: &[u8]) -> bool {
    let meaning = |text: &[u8]| {
        let json = serde_json::from_slice(text)
            .map(|document| vec![document])
            .ok();
        let documents = json.or_else(|| yaml::documents(str::from_utf8(text).ok()?).ok())?;
        let is_structured = !documents.is_empty() && documents.iter().all(Value::is_object);
        is_structured.then(|| without_unset(&documents.into()))
    };
    meaning(ours).is_some_and(|ours| Some(ours) == meaning(theirs))
}

fn without_unset(value: &Value) -> Value {
    // In these, a key counts even if its value is empty.
    const MAPS: [&str; 5] = [
        "annotations",
        "extraAuthorizeParameters",
        "labels",
        "matchLabels",
        "nodeSelector",
    ];
    let field = |(key, field): (&String, &Value)| {
        if MAPS.contains(&key.as_str())
            && field.as_object().is_some_and(|entries| !entries.is_empty())
        {
            return Some((key.clone(), field.clone()));
        }
        let field = without_unset(field);
        let is_set = field
            .as_object()
            .map_or(!is_empty(&field), |fields| !fields.is_empty());
        is_set.then(|| (key.clone(), field))
    };
    match value {
        Value::Object(fields) => fields.iter().filter_map(field).collect(),
        Value::Array(items) => items.iter().map(without_unset).collect(),
        other => other.clone(),
    }
}

fn keep_order(pod: &mut Value, live: &Value) {
    order_like(pod, live, "volumes", "name");
    for list in ["containers", "initContainers"] {
        for container in pod
            .get_mut(list)
            .and_then(Value::as_array_mut)
            .into_iter()
            .flatten()
        {
            let Some(live) = live[list]
                .items()
                .iter()
                .find(|live| live["name"] == container["name"])
            else {
                continue;
            };
            order_like(container, live, "volumeMounts", "mountPath");
            order_like(container, live, "ports", "containerPort");
            // A variable can refer only to earlier ones.
            if container["env"]
                .items()
                .iter()
                .all(|variable| !variable["value"].text().contains("$("))
            {
                order_like(container, live, "env", "name");
            }
            for words in ["command", "args"] {
                if !live[words].is_null() && flags(&container[words]) == flags(&live[words]) {
                    container[words] = live[words].clone();
                }
            }
        }
    }
    order_like(pod, live, "containers", "name");
}

/// New items go last.
fn order_like(ours: &mut Value, live: &Value, list: &str, key: &str) {
    if let Some(items) = ours.get_mut(list).and_then(Value::as_array_mut) {
        let place = |item: &Value| {
            live[list]
                .items()
                .iter()
                .position(|live| live[key] == item[key])
        };
        items.sort_by_cached_key(|item| place(item).unwrap_or(usize::MAX));
    }
}

/// Each flag with the words after it, by name. The values of a repeated flag stay in their order.
fn flags(words: &Value) -> Vec<&[Value]> {
    let mut flags: Vec<_> = words
        .items()
        .chunk_by(|_, next| !next.text().starts_with("--"))
        .collect();
    flags.sort_by_key(|flag| flag[0].text().split('=').next());
    flags
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::objects::config_map;

    #[test]
    fn an_entry_keeps_its_bytes_only_while_it_means_the_same() {
        let kept = |ours: &str, theirs: &str| {
            let mut planned = config_map("a", &[("file", ours)]);
            keep(&mut planned, &config_map("a", &[("file", theirs)]).body);
            planned.body["data"]["file"] == theirs
        };
        assert!(kept(r#"{"a":1,"b":[2]}"#, "b:\n- 2\nunset: ''\na: 1\n"));
        assert!(!kept(r#"{"a":1,"b":[2,3]}"#, "a: 1\nb: [3, 2]\n"));
        assert!(!kept(
            r#"{"build":{"nodeSelector":{"builder":""}}}"#,
            "build: {}"
        ));
        assert!(!kept("echo a # one", "echo a # other"));
    }

    #[test]
    fn flags_keep_their_order_unless_a_value_has_moved() {
        let kept = |ours: Value, theirs: Value| {
            let pod = |args| json!({ "containers": [{ "name": "main", "args": args }] });
            let mut planned = pod(ours);
            keep_order(&mut planned, &pod(theirs.clone()));
            planned["containers"][0]["args"] == theirs
        };
        assert!(kept(
            json!(["run", "--a", "1", "--b=2"]),
            json!(["run", "--b=2", "--a", "1"])
        ));
        assert!(!kept(
            json!(["--a", "1", "--b", "2"]),
            json!(["--a", "2", "--b", "1"])
        ));
        assert!(!kept(json!(["--a=1", "--a=2"]), json!(["--a=2", "--a=1"])));
    }
}
