//! How far a Node is, by the annotations of its machine-config daemon.

use hostplane_engine::Live;

pub const DESIRED: &str = "machineconfiguration.openshift.io/desiredConfig";
const CURRENT: &str = "machineconfiguration.openshift.io/currentConfig";
const STATE: &str = "machineconfiguration.openshift.io/state";
const REASON: &str = "machineconfiguration.openshift.io/reason";
pub const DESIRED_DRAIN: &str = "machineconfiguration.openshift.io/desiredDrain";
pub const APPLIED_DRAIN: &str = "machineconfiguration.openshift.io/lastAppliedDrain";

/// The pod that upgrades a Node in place.
pub fn daemon_name(node: &str) -> String {
    format!("machine-config-daemon-{node}")
}

/// What the Node has asked for and not got yet, such as `drain-HASH`.
pub fn open_drain_request(node: &Live) -> Option<&str> {
    node.annotation(DESIRED_DRAIN)
        .filter(|desired| !desired.is_empty() && node.annotation(APPLIED_DRAIN) != Some(desired))
}

#[derive(Clone, Copy)]
pub struct Worker<'a>(pub &'a Live);

impl<'a> Worker<'a> {
    fn says(self, key: &str) -> &'a str {
        self.0.annotation(key).unwrap_or_default()
    }

    fn is_changing(self) -> bool {
        self.says(CURRENT) != self.says(DESIRED)
    }

    /// It is out of service until it has been uncordoned.
    fn is_busy(self) -> bool {
        self.is_changing() || open_drain_request(self.0).is_some()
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
pub fn to_begin(nodes: &[Live], target: &str, max_unavailable: usize) -> Vec<usize> {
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

    fn node(current: &str, desired: &str) -> Live {
        let annotations = json!({ CURRENT: current, DESIRED: desired, STATE: "Done" });
        Live::new(
            crate::kinds::NODE,
            json!({ "metadata": { "annotations": annotations } }),
        )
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
