//! Bringing a Node's labels and taints in step with its pool, and leaving those of others.

use aws_lc_rs::digest::{SHA256, digest};
use hostplane_api::hypershift;
use hostplane_api::workers::{NODE_POOL, PoolSettings, Taint, TaintEffect};
use hostplane_engine::object::Fields;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::serving::joining::PROVEN_POOL;

/// An annotation with the [`Record`].
const RECORD: &str = "hostplane.dev/from-pool";
/// The record's hash. A kubelet can edit its Node's annotations, and could make us remove an
/// administrator's taint that way. It cannot edit a label in this domain.
const SEAL: &str = "hostplane.node-restriction.kubernetes.io/from-pool";
/// Without it, HyperShift's operator would add the taints a second time.
const SYNCED: &str = hypershift!("labelsSynced");

/// What we put on a Node, and so may take off again.
#[derive(Default, Deserialize, Serialize)]
struct Record {
    labels: Vec<String>,
    taints: Vec<(String, TaintEffect)>,
}

impl Record {
    fn on(node: &Value) -> Self {
        let sealed = node
            .annotation(RECORD)
            .filter(|text| node.label(SEAL) == Some(&seal(text)));
        sealed
            .and_then(|text| serde_json::from_str(text).ok())
            .unwrap_or_default()
    }

    fn of(wanted: &PoolSettings) -> Self {
        Self {
            // The pool's own labels stay when the Machine goes.
            labels: wanted
                .labels
                .keys()
                .filter(|key| ![NODE_POOL, PROVEN_POOL].contains(&key.as_str()))
                .cloned()
                .collect(),
            taints: wanted
                .taints
                .iter()
                .map(|taint| (taint.key.clone(), taint.effect))
                .collect(),
        }
    }
}

pub fn is_sealed(node: &Value) -> bool {
    node.label(SEAL).is_some()
}

fn seal(record: &str) -> String {
    digest(&SHA256, record.as_bytes()).as_ref()[..16]
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect()
}

/// `None` if the Node is as it should be.
pub fn patch(node: &Value, wanted: &PoolSettings) -> Option<Value> {
    let (before, record) = (Record::on(node), json!(Record::of(wanted)).to_string());
    let mut labels: Map<_, _> = before
        .labels
        .iter()
        .map(|key| (key.clone(), Value::Null))
        .collect();
    labels.extend(
        wanted
            .labels
            .iter()
            .map(|(key, value)| (key.clone(), json!(value))),
    );
    labels.insert(SEAL.into(), seal(&record).into());
    labels.retain(|key, value| node["metadata"]["labels"][key] != *value);

    let present = node["spec"]["taints"].items();
    let taints = taints(present, &before, &wanted.taints);
    let is_recorded = node.annotation(RECORD) == Some(&record);
    (!labels.is_empty() || taints != present || !is_recorded).then(|| {
        let metadata =
            json!({ "labels": labels, "annotations": { RECORD: record, SYNCED: "true" } });
        json!({ "metadata": metadata, "spec": { "taints": taints } })
    })
}

/// As HyperShift has it: whoever takes a label or a taint off later, such as one that only holds
/// pods back at the start, has the last word.
pub fn first_patch(node: &Value, wanted: &PoolSettings) -> Value {
    let taints = taints(
        node["spec"]["taints"].items(),
        &Record::default(),
        &wanted.taints,
    );
    json!({ "metadata": { "labels": wanted.labels, "annotations": { SYNCED: "true" } }, "spec": { "taints": taints } })
}

pub fn has_had_first_patch(node: &Value) -> bool {
    node.annotation(SYNCED).is_some()
}

/// A Node has at most one taint for each key and effect.
fn taints(present: &[Value], before: &Record, wanted: &[Taint]) -> Vec<Value> {
    let is =
        |taint: &Value, key: &str, effect| taint["key"] == key && taint["effect"] == json!(effect);
    let mut taints = present.to_vec();
    taints.retain(|taint| {
        wanted
            .iter()
            .any(|wanted| is(taint, &wanted.key, wanted.effect))
            || !before
                .taints
                .iter()
                .any(|(key, effect)| is(taint, key, *effect))
    });
    for wanted in wanted {
        match taints
            .iter_mut()
            .find(|taint| is(taint, &wanted.key, wanted.effect))
        {
            Some(taint) if taint["value"].text() == wanted.value => {}
            Some(taint) => *taint = json!(wanted),
            None => taints.push(json!(wanted)),
        }
    }
    taints
}
