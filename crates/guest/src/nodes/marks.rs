//! Bringing a Node's labels and taints in step with its pool, and leaving those of others.

use aws_lc_rs::digest::{SHA256, digest};
use hostplane_api::hypershift;
use hostplane_api::workers::{NODE_POOL, PoolSettings, Taint, TaintEffect};
use hostplane_engine::{Live, Patch, to_json};
use serde::{Deserialize, Serialize};

use crate::serving::joining::PROVEN_POOL;
use crate::views::{Node, NodeTaint};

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
    fn on(node: &Live<Node>) -> Self {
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

pub fn is_sealed(node: &Live<Node>) -> bool {
    node.label(SEAL).is_some()
}

fn seal(record: &str) -> String {
    digest(&SHA256, record.as_bytes()).as_ref()[..16]
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect()
}

/// `None` if the Node is as it should be.
pub fn patch(node: &Live<Node>, wanted: &PoolSettings) -> Option<Patch> {
    let (before, record) = (Record::on(node), to_json(&Record::of(wanted)).to_string());
    let without_former = |patch: Patch, key: &String| patch.label(key, None);
    let patch = before
        .labels
        .iter()
        .fold(Patch::new(), without_former)
        .labels(&wanted.labels)
        .label(SEAL, &*seal(&record))
        .annotation(RECORD, &*record)
        .spec(&taints(node, &before, &wanted.taints));
    (!patch.holds_in(node)).then(|| patch.annotation(SYNCED, "true"))
}

/// As HyperShift has it: whoever takes a label or a taint off later, such as one that only holds
/// pods back at the start, has the last word.
pub fn first_patch(node: &Live<Node>, wanted: &PoolSettings) -> Patch {
    Patch::new()
        .labels(&wanted.labels)
        .annotation(SYNCED, "true")
        .spec(&taints(node, &Record::default(), &wanted.taints))
}

pub fn has_had_first_patch(node: &Live<Node>) -> bool {
    node.annotation(SYNCED).is_some()
}

#[derive(Serialize)]
struct Taints {
    taints: Vec<NodeTaint>,
}

/// A Node has at most one taint for each key and effect.
fn taints(node: &Node, before: &Record, wanted: &[Taint]) -> Taints {
    let word = |effect: TaintEffect| format!("{effect:?}");
    let is =
        |taint: &NodeTaint, key: &str, effect| taint.key == key && taint.effect == word(effect);
    let mut taints = node.spec.taints.clone();
    taints.retain(|taint| {
        wanted
            .iter()
            .any(|wanted| is(taint, &wanted.key, wanted.effect))
            || !before
                .taints
                .iter()
                .any(|(key, effect)| is(taint, key, *effect))
    });
    for Taint { key, value, effect } in wanted {
        let new = NodeTaint {
            key: key.clone(),
            value: Some(value.clone()).filter(|value| !value.is_empty()),
            effect: word(*effect),
            time_added: None,
        };
        match taints.iter_mut().find(|taint| is(taint, key, *effect)) {
            Some(taint) if taint.value == new.value => {}
            Some(taint) => *taint = new,
            None => taints.push(new),
        }
    }
    Taints { taints }
}
