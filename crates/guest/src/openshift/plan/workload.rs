//! What the guest's DaemonSets have in common.

use hostplane_api::views::Labels;
use hostplane_engine::Desired;
use hostplane_objects::{Pod, Workload};

use super::desired::ours;
use crate::kinds;

/// A pod on every node, selected by `labels`.
pub fn on_every_node(name: &str, labels: Labels, pod: Pod) -> Desired {
    let workload = Workload::daemon_set(name, pod.priority_class("system-node-critical"))
        .with(labels, |workload, (key, value)| {
            workload.select(&key, &value)
        })
        .rolling(Some(0.into()), "10%");
    ours(kinds::DAEMON_SET, name).exactly("spec", &workload.spec)
}

pub fn label(key: &str, value: &str) -> Labels {
    [(key.into(), value.into())].into()
}
