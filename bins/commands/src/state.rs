//! What the status of an object amounts to.

use hostplane_api::hosted_cluster::{SCOPE, UpdateState};
use hostplane_api::upkeep::{HIBERNATED, ROLLOUT_COMPLETE};
use hostplane_api::views::AnyCondition;
use hostplane_api::workers::NodeHealth;
use hostplane_api::{hosted_cluster, node_pool};
use hostplane_engine::FINALIZER;
use hostplane_engine::Live;
use serde::Serialize;

use crate::views::{Cluster, Pool};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Phase {
    Ready,
    /// In use, with a fault or a rollout.
    Degraded,
    Waiting,
    /// Only the user can put it right.
    Invalid,
    Paused,
    Hibernated,
    Deleting,
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct State {
    #[serde(rename = "state")]
    pub phase: Phase,
    pub message: String,
}

impl State {
    pub fn new(phase: Phase, message: impl Into<String>) -> Self {
        Self {
            phase,
            message: message.into(),
        }
    }

    /// Of a HostedCluster or a HostedControlPlane.
    pub fn of_cluster(object: &Live) -> Self {
        Self::of(object, "Available", &hosted_cluster::VALIDITY)
    }

    pub fn of_pool(pool: &Live) -> Self {
        Self::of(pool, "Ready", &node_pool::VALIDITY)
    }

    pub fn of_component(component: &Live) -> Self {
        let phase = if component.holds("Available") {
            Phase::Degraded
        } else {
            Phase::Waiting
        };
        match complaint(component, ROLLOUT_COMPLETE).or(complaint(component, "Available")) {
            Some(why) => Self::new(phase, why),
            None if phase == Phase::Waiting => Self::new(phase, "it has no status yet"),
            None => Self::new(Phase::Ready, ""),
        }
    }

    /// From one condition. `None` if it is absent.
    pub fn of_condition(object: &Live, name: &str) -> Option<Self> {
        let condition = object.condition(name)?;
        let phase = if object.holds(name) {
            Phase::Ready
        } else {
            Phase::Waiting
        };
        Some(Self::new(phase, condition.message))
    }

    fn of(object: &Live, main: &str, validity: &[&str]) -> Self {
        if object.is_being_deleted() {
            return Self::new(Phase::Deleting, deletion(object));
        }
        if object.conditions().is_empty() {
            return Self::new(Phase::Waiting, silence(object));
        }
        if let Some(why) = validity.iter().find_map(|name| complaint(object, name)) {
            return Self::new(Phase::Invalid, why);
        }
        if let Some(why) = complaint(object, "ReconciliationActive") {
            return Self::new(Phase::Paused, why);
        }
        if object.holds(HIBERNATED) {
            return Self::new(Phase::Hibernated, "");
        }
        let failure = complaint(object, "ReconciliationSucceeded");
        if !object.holds(main) {
            let why = match (object.condition(main).map(said), failure) {
                (Some(why), Some(failure)) if !why.contains(&failure) => {
                    format!("{why}; {failure}")
                }
                (why, failure) => why
                    .or(failure)
                    .unwrap_or_else(|| "it has no verdict yet".into()),
            };
            return Self::new(Phase::Waiting, why);
        }
        let degraded = object
            .condition("Degraded")
            .filter(AnyCondition::is_true)
            .map(said);
        let nodes = complaint(object, NodeHealth::CONDITION);
        failure
            .or(degraded)
            .or(nodes)
            .map_or(Self::new(Phase::Ready, ""), |why| {
                Self::new(Phase::Degraded, why)
            })
    }
}

/// What a False condition says.
pub fn complaint(object: &Live, name: &str) -> Option<String> {
    object
        .condition(name)
        .filter(AnyCondition::is_false)
        .map(said)
}

fn said(condition: AnyCondition) -> String {
    match condition.message.is_empty() {
        true => condition.reason,
        false => condition.message,
    }
}

fn deletion(object: &Live) -> String {
    complaint(object, "HostedClusterDestroyed").unwrap_or_else(|| {
        format!(
            "waiting for an operator to release {}",
            object.finalizers().join(" and ")
        )
    })
}

/// Empty for one that any operator without a scope takes.
pub fn scope(object: &Live) -> &str {
    object.annotation(SCOPE).unwrap_or_default()
}

/// Why there is no status. An operator's first write is its finalizer.
fn silence(object: &Live) -> String {
    match scope(object) {
        _ if object.has_finalizer(FINALIZER) => "its operator has not reported yet".into(),
        "" => "no operator has taken it; is `hostplane operator` running?".into(),
        scope => format!("no operator has taken it; is one running with --scope {scope}?"),
    }
}

/// Of a HostedCluster: that of the last complete rollout.
pub fn version(cluster: &Live) -> String {
    let mut history = cluster.view::<Cluster>().status.version.history.into_iter();
    let completed = history.find(|update| update.state == UpdateState::Completed);
    completed.unwrap_or_default().version
}

pub fn endpoint(cluster: &Live) -> String {
    let endpoint = cluster.view::<Cluster>().status.control_plane_endpoint;
    match endpoint.host.is_empty() {
        true => String::new(),
        false => endpoint.url(),
    }
}

/// A pool's available and wanted machines. `None` where users boot their own.
pub fn machines(pool: &Live) -> Option<String> {
    let Pool { spec, status } = pool.view();
    let wanted = match spec.auto_scaling {
        Some(range) => format!("{}-{}", range.min, range.max),
        None => spec.replicas.to_string(),
    };
    let ready = status.replicas;
    match spec.platform.kind.as_str() {
        "None" => (ready > 0).then(|| ready.to_string()),
        _ => Some(format!("{ready}/{wanted}")),
    }
}

#[cfg(test)]
mod tests {
    use hostplane_engine::kinds;
    use serde_json::{Value, json};

    use super::*;

    fn state(conditions: &[(&str, bool, &str)]) -> (Phase, String) {
        let condition = |(name, holds, message): &(&str, bool, &str)| json!({ "type": name, "status": if *holds { "True" } else { "False" }, "reason": "Why", "message": message });
        let conditions: Value = conditions.iter().map(condition).collect();
        let State { phase, message } = State::of_cluster(&Live::new(
            kinds::HOSTED_CLUSTER,
            json!({ "status": { "conditions": conditions } }),
        ));
        (phase, message)
    }

    #[test]
    fn the_weightiest_condition_speaks() {
        let (available, failed) = (
            ("Available", true, ""),
            ("ReconciliationSucceeded", false, "quota"),
        );
        assert_eq!(
            state(&[available, ("Degraded", false, "fine")]),
            (Phase::Ready, String::new())
        );
        assert_eq!(
            state(&[available, ("Degraded", true, "")]),
            (Phase::Degraded, "Why".into())
        );
        assert_eq!(
            state(&[available, failed]),
            (Phase::Degraded, "quota".into())
        );
        assert_eq!(
            state(&[("Available", false, "etcd"), failed]),
            (Phase::Waiting, "etcd; quota".into())
        );
        assert_eq!(
            state(&[("Available", false, "a; quota"), failed]),
            (Phase::Waiting, "a; quota".into())
        );
        assert_eq!(
            state(&[available, ("ReconciliationActive", false, "p")]),
            (Phase::Paused, "p".into())
        );
        assert_eq!(
            state(&[available, failed, ("ValidReleaseImage", false, "r")]),
            (Phase::Invalid, "r".into())
        );
    }
}
