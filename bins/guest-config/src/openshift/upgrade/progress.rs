//! How far a Node is, by the annotations of its machine-config daemon.

use hostplane_engine::object::Fields;
use serde_json::Value;

use crate::openshift::drainer;

pub const DESIRED: &str = "machineconfiguration.openshift.io/desiredConfig";
const CURRENT: &str = "machineconfiguration.openshift.io/currentConfig";
const STATE: &str = "machineconfiguration.openshift.io/state";
const REASON: &str = "machineconfiguration.openshift.io/reason";

#[derive(Clone, Copy)]
pub struct Worker<'a>(pub &'a Value);

impl<'a> Worker<'a> {
    fn says(self, key: &str) -> &'a str {
        self.0.annotation(key).unwrap_or_default()
    }

    fn is_changing(self) -> bool {
        self.says(CURRENT) != self.says(DESIRED)
    }

    /// It is out of service until it has been uncordoned.
    fn is_busy(self) -> bool {
        self.is_changing() || drainer::open_request(self.0).is_some()
    }

    pub fn has(self, target: &str) -> bool {
        self.says(CURRENT) == target && self.says(STATE) == "Done" && !self.is_busy()
    }

    pub fn needs_daemon(self, target: &str) -> bool {
        self.is_busy() || (self.says(DESIRED) == target && !self.has(target))
    }

    pub fn degradation(self) -> Option<String> {
        (self.says(STATE) == "Degraded")
            .then(|| format!("Node {} is degraded: {}", self.0.name(), self.says(REASON)))
    }
}

/// The places of the Nodes to send to `target` now. One that is on its way elsewhere costs nothing more.
pub fn to_begin(nodes: &[Value], target: &str, max_unavailable: usize) -> Vec<usize> {
    let workers = || nodes.iter().map(Worker).enumerate();
    let room = max_unavailable.saturating_sub(
        workers()
            .filter(|(_, worker)| worker.needs_daemon(target))
            .count(),
    );
    let behind = || workers().filter(|(_, worker)| worker.says(DESIRED) != target);
    let idle = behind().filter(|(_, worker)| !worker.is_busy()).take(room);
    idle.chain(behind().filter(|(_, worker)| worker.is_changing()))
        .map(|(index, _)| index)
        .collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn node(current: &str, desired: &str) -> Value {
        json!({ "metadata": { "annotations": { CURRENT: current, DESIRED: desired, STATE: "Done" } } })
    }

    #[test]
    fn no_more_nodes_are_out_than_the_limit_and_one_on_its_way_elsewhere_is_turned() {
        let nodes = [
            node("1", "1"),
            node("1", "2"),
            node("3", "3"),
            node("1", "1"),
        ];
        assert_eq!(to_begin(&nodes, "3", 0), [1]);
        assert_eq!(to_begin(&nodes, "3", 1), [1]);
        assert_eq!(to_begin(&nodes, "3", 2), [0, 1]);
        assert_eq!(to_begin(&nodes, "3", 99), [0, 3, 1]);
    }
}
