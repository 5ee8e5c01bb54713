//! Keeping what another operator wrote while it means the same, so that taking over restarts few pods.

use hostplane_engine::patch::is_empty;
use hostplane_engine::{Live, Manifest, Patch};
use hostplane_objects::k8s::{Container, PodSpec};
use hostplane_runtime::yaml;
use serde_json::Value;

use crate::workload::running;

/// Gives a planned Secret or ConfigMap each live entry that differs only in its spelling.
pub fn keep_entries(planned: &mut Manifest, live: &Live) {
    let kind = planned.id.kind;
    let ours = Live::<()>::new(kind, planned.body.clone()).data();
    let mut theirs = live.data();
    theirs.retain(|key, theirs| {
        ours.get(key)
            .is_some_and(|ours| ours != theirs && means_the_same(ours, theirs))
    });
    if !theirs.is_empty() {
        planned.merge(Patch::new().data(kind, &theirs));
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

/// Puts the pod's lists into the order of the live ones, wherever the order has no effect.
pub fn keep_order(pod: &mut PodSpec, live: &running::Pod) {
    order_like(pod.volumes.as_mut(), &live.volumes, |ours, live| {
        ours.name == live.name
    });
    order_like(Some(&mut pod.containers), &live.containers, |ours, live| {
        ours.name == live.name
    });
    let lists = [
        (Some(&mut pod.containers), &live.containers),
        (pod.init_containers.as_mut(), &live.init_containers),
    ];
    for (ours, live) in lists {
        for container in ours.into_iter().flatten() {
            if let Some(live) = live.iter().find(|live| live.name == container.name) {
                keep_order_within(container, live);
            }
        }
    }
}

fn keep_order_within(container: &mut Container, live: &running::Container) {
    order_like(
        container.volume_mounts.as_mut(),
        &live.volume_mounts,
        |ours, live| ours.mount_path == live.mount_path,
    );
    order_like(container.ports.as_mut(), &live.ports, |ours, live| {
        ours.container_port == live.container_port
    });
    // A variable can refer only to earlier ones.
    let mut values = container
        .env
        .iter()
        .flatten()
        .flat_map(|variable| &variable.value);
    if values.all(|value| !value.contains("$(")) {
        order_like(container.env.as_mut(), &live.env, |ours, live| {
            ours.name == live.name
        });
    }
    for (ours, live) in [
        (&mut container.command, &live.command),
        (&mut container.args, &live.args),
    ] {
        if let Some(live) = live
            && flags(ours.as_deref().unwrap_or_default()) == flags(live)
        {
            *ours = Some(live.clone());
        }
    }
}

/// New items go last.
fn order_like<T, L>(ours: Option<&mut Vec<T>>, live: &[L], is_same: fn(&T, &L) -> bool) {
    if let Some(items) = ours {
        let place = |item: &T| live.iter().position(|live| is_same(item, live));
        items.sort_by_cached_key(|item| place(item).unwrap_or(usize::MAX));
    }
}

/// Each flag with the words after it, by name. The values of a repeated flag stay in their order.
fn flags(words: &[String]) -> Vec<&[String]> {
    let mut flags: Vec<_> = words.chunk_by(|_, next| !next.starts_with("--")).collect();
    flags.sort_by_key(|flag| flag[0].split('=').next());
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
            let live = config_map("a", &[("file", theirs)]);
            keep_entries(&mut planned, &Live::new(live.id.kind, live.body));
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
            let mut planned = serde_json::from_value(pod(ours)).unwrap();
            keep_order(
                &mut planned,
                &hostplane_api::views::read(&pod(theirs.clone())),
            );
            json!(planned.containers[0].args) == theirs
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
