//! What the status of an object amounts to.

use hostplane_api::control_plane::Endpoint;
use hostplane_api::hosted_cluster::scope;
use hostplane_api::upkeep::HIBERNATED;
use hostplane_api::workers::NodeHealth;
use hostplane_engine::finalizer;
use hostplane_engine::object::Fields;
use serde::Serialize;
use serde_json::Value;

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
    pub fn of_cluster(object: &Value) -> Self {
        let validity = [
            "ValidConfiguration",
            "ValidReleaseImage",
            "ValidHostedControlPlaneConfiguration",
            "ValidReleaseInfo",
        ];
        Self::of(object, "Available", &validity)
    }

    pub fn of_pool(pool: &Value) -> Self {
        Self::of(
            pool,
            "Ready",
            &[
                "ValidReleaseImage",
                "ValidMachineConfig",
                "ValidTuningConfig",
            ],
        )
    }

    pub fn of_component(component: &Value) -> Self {
        let phase = if holds(component, "Available") {
            Phase::Degraded
        } else {
            Phase::Waiting
        };
        match complaint(component, "RolloutComplete").or(complaint(component, "Available")) {
            Some(why) => Self::new(phase, why),
            None if phase == Phase::Waiting => Self::new(phase, "it has no status yet"),
            None => Self::new(Phase::Ready, ""),
        }
    }

    /// From one condition. `None` if it is absent.
    pub fn of_condition(object: &Value, name: &str) -> Option<Self> {
        let condition = object.condition(name)?;
        let phase = if holds(object, name) {
            Phase::Ready
        } else {
            Phase::Waiting
        };
        Some(Self::new(phase, condition["message"].text()))
    }

    fn of(object: &Value, main: &str, validity: &[&str]) -> Self {
        if object.is_being_deleted() {
            return Self::new(Phase::Deleting, deletion(object));
        }
        if object["status"]["conditions"].items().is_empty() {
            return Self::new(Phase::Waiting, silence(object));
        }
        if let Some(why) = validity.iter().find_map(|name| complaint(object, name)) {
            return Self::new(Phase::Invalid, why);
        }
        if let Some(why) = complaint(object, "ReconciliationActive") {
            return Self::new(Phase::Paused, why);
        }
        if holds(object, HIBERNATED) {
            return Self::new(Phase::Hibernated, "");
        }
        let failure = complaint(object, "ReconciliationSucceeded");
        if !holds(object, main) {
            let why = match (object.condition(main).map(said), failure) {
                (Some(why), Some(failure)) if !why.contains(failure) => format!("{why}; {failure}"),
                (why, failure) => why.or(failure).unwrap_or("it has no verdict yet").into(),
            };
            return Self::new(Phase::Waiting, why);
        }
        let degraded = object
            .condition("Degraded")
            .filter(|_| holds(object, "Degraded"))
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

pub fn holds(object: &Value, name: &str) -> bool {
    object
        .condition(name)
        .is_some_and(|condition| condition["status"] == "True")
}

/// What a False condition says.
pub fn complaint<'a>(object: &'a Value, name: &str) -> Option<&'a str> {
    object
        .condition(name)
        .filter(|condition| condition["status"] == "False")
        .map(said)
}

fn said(condition: &Value) -> &str {
    condition["message"]
        .as_str()
        .filter(|text| !text.is_empty())
        .unwrap_or(condition["reason"].text())
}

fn deletion(object: &Value) -> String {
    let finalizers: Vec<_> = object["metadata"]["finalizers"]
        .items()
        .iter()
        .map(Fields::text)
        .collect();
    match complaint(object, "HostedClusterDestroyed") {
        Some(awaited) => awaited.into(),
        None => format!(
            "waiting for an operator to release {}",
            finalizers.join(" and ")
        ),
    }
}

/// Why there is no status. An operator's first write is its finalizer.
fn silence(object: &Value) -> String {
    match scope(object) {
        _ if object["metadata"]["finalizers"]
            .items()
            .contains(&finalizer::FINALIZER.into()) =>
        {
            "its operator has not reported yet".into()
        }
        "" => "no operator has taken it; is `hostplane operator` running?".into(),
        scope => format!("no operator has taken it; is one running with --scope {scope}?"),
    }
}

/// Of a HostedCluster: that of the last complete rollout.
pub fn version(cluster: &Value) -> &str {
    let mut history = cluster["status"]["version"]["history"].items().iter();
    history
        .find(|update| update["state"] == "Completed")
        .map_or("", |update| update["version"].text())
}

pub fn endpoint(cluster: &Value) -> String {
    let endpoint = hostplane_api::parse::<Endpoint>(&cluster["status"], "controlPlaneEndpoint");
    endpoint
        .ok()
        .filter(|endpoint| !endpoint.host.is_empty())
        .map(|endpoint| endpoint.url())
        .unwrap_or_default()
}

/// A pool's available and wanted machines. `None` where users boot their own.
pub fn machines(pool: &Value) -> Option<String> {
    let spec = &pool["spec"];
    let wanted = match spec.get("autoScaling") {
        Some(range) => format!("{}-{}", range["min"].count(), range["max"].count()),
        None => spec["replicas"].count().to_string(),
    };
    let ready = pool["status"]["replicas"].count();
    match spec["platform"]["type"].text() {
        "None" => (ready > 0).then(|| ready.to_string()),
        _ => Some(format!("{ready}/{wanted}")),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn state(conditions: &[(&str, bool, &str)]) -> (Phase, String) {
        let condition = |(name, holds, message): &(&str, bool, &str)| json!({ "type": name, "status": if *holds { "True" } else { "False" }, "reason": "Why", "message": message });
        let conditions: Value = conditions.iter().map(condition).collect();
        let State { phase, message } =
            State::of_cluster(&json!({ "status": { "conditions": conditions } }));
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
