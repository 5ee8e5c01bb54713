//! How far a workload has come, and why it is no further.

use serde_json::Value;

use crate::object::Fields;
use crate::{Namespace, ObjectId, events, kinds};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rollout {
    /// Zero for a Job, which is updated once it has completed.
    pub wanted: u64,
    pub ready: u64,
    /// A Deployment's own condition. For a StatefulSet, that a majority is ready.
    pub available: bool,
    /// Every pod is of the current template.
    pub updated: bool,
}

impl Rollout {
    /// The annotation of a StatefulSet that is available with any ready pod.
    pub const ONE_IS_ENOUGH: &str = "hostplane.dev/one-is-enough";

    pub fn of(workload: &Value) -> Self {
        let status = &workload["status"];
        if workload["kind"] == kinds::CRON_JOB.name {
            return Self {
                wanted: 0,
                ready: 0,
                available: true,
                updated: true,
            };
        }
        if workload["kind"] == kinds::JOB.name {
            let is_done = workload
                .condition("Complete")
                .is_some_and(|complete| complete["status"] == "True");
            let updated = is_done && !workload.is_being_deleted();
            return Self {
                wanted: 0,
                ready: 0,
                available: is_done || status["active"].count() > 0,
                updated,
            };
        }
        let wanted = workload["spec"]["replicas"].count();
        let ready = status["readyReplicas"].count();
        let available = if workload["kind"] == kinds::STATEFUL_SET.name {
            ready
                > if workload.annotation(Self::ONE_IS_ENOUGH).is_some() {
                    0
                } else {
                    wanted / 2
                }
        } else {
            workload
                .condition("Available")
                .is_some_and(|condition| condition["status"] == "True")
        };
        let updated = status["observedGeneration"].count()
            >= workload["metadata"]["generation"].count()
            && status["updatedReplicas"].count() == wanted
            && status["replicas"].count() == wanted;
        Self {
            wanted,
            ready,
            available,
            updated,
        }
    }

    /// Also while the old pods serve and a new one does not come up.
    pub fn lacks_replicas(workload: &Value) -> bool {
        let rollout = Self::of(workload);
        rollout.ready < rollout.wanted || workload["status"]["unavailableReplicas"].count() > 0
    }

    pub fn is_complete(&self) -> bool {
        self.updated && self.ready == self.wanted
    }

    /// Why a pod does not run, without anything from its log.
    pub fn trouble_of(pod: &Value) -> Option<String> {
        pod_trouble(pod)
    }

    /// One sentence for a condition's message, with the first cause that the cluster records.
    pub async fn explain(namespace: Namespace<'_>, id: &ObjectId, workload: &Value) -> String {
        let pods = if Self::of(workload).is_complete() {
            Vec::new()
        } else {
            namespace.list(kinds::POD)
        };
        Self::explain_among(namespace, id, workload, &pods).await
    }

    /// The same, for pods that are not in the cache.
    pub async fn explain_among(
        namespace: Namespace<'_>,
        id: &ObjectId,
        workload: &Value,
        pods: &[Value],
    ) -> String {
        let rollout = Self::of(workload);
        // During a rollout, old pods and new ones may be ready together.
        let ready = rollout.ready.min(rollout.wanted);
        let mut summary = format!("{id} has {ready} of {} replicas ready", rollout.wanted);
        if rollout.is_complete() {
            return summary;
        }
        if id.kind == kinds::JOB {
            summary = format!("{id} has not completed");
        } else if ready == rollout.wanted && Self::lacks_replicas(workload) {
            summary += ", and a new one that is not";
        } else if !rollout.updated {
            summary += &format!(
                " and {} updated",
                workload["status"]["updatedReplicas"].count()
            );
        }
        match cause(namespace, workload, pods).await {
            Some(cause) => format!("{summary}: {cause}"),
            None => summary,
        }
    }
}

async fn cause(namespace: Namespace<'_>, workload: &Value, pods: &[Value]) -> Option<String> {
    if let Some(failure) = workload.condition("ReplicaFailure") {
        return Some(failure["message"].text().into());
    }
    let selected = |object: &Value| {
        let mut selector = workload["spec"]["selector"]["matchLabels"]
            .as_object()
            .into_iter()
            .flatten();
        selector.all(|(key, value)| object["metadata"]["labels"][key] == *value)
    };
    let claims = namespace.list(kinds::CLAIM);
    if let Some(claim) = claims
        .iter()
        .find(|claim| selected(claim) && claim["status"]["phase"] == "Pending")
    {
        let why = events::latest_message(namespace, claim)
            .await
            .map(|why| format!(": {why}"));
        return Some(format!(
            "claim {} is not bound{}",
            claim.name(),
            why.unwrap_or_default()
        ));
    }
    let pods: Vec<_> = pods.iter().filter(|pod| selected(pod)).collect();
    if pods.is_empty() && workload["kind"] == kinds::STATEFUL_SET.name {
        // A StatefulSet has no condition for a pod that was refused.
        return events::latest_message(namespace, workload).await;
    }
    pods.iter()
        .find_map(|pod| Some(format!("pod {}: {}", pod.name(), pod_trouble(pod)?)))
}

fn pod_trouble(pod: &Value) -> Option<String> {
    if let Some(unscheduled) = pod
        .condition("PodScheduled")
        .filter(|condition| condition["status"] == "False")
    {
        return Some(unscheduled["message"].text().into());
    }
    let status = &pod["status"];
    let mut containers = status["initContainerStatuses"]
        .items()
        .iter()
        .chain(status["containerStatuses"].items());
    let container = containers.find(|container| container["ready"] != true)?;
    let name = container["name"].text();
    let state = &container["state"];
    let ended = state
        .get("terminated")
        .unwrap_or(&container["lastState"]["terminated"]);
    // The message of a terminated container is its log, which may hold what a status must not.
    Some(match (ended["exitCode"].as_i64(), &state["waiting"]) {
        _ if ended["reason"] == "OOMKilled" => {
            format!("container {name} was killed for lack of memory (OOMKilled)")
        }
        (Some(code), _) if code != 0 => {
            let cause = unknown_setting(ended["message"].text()).unwrap_or("see its log");
            format!(
                "container {name} ended with code {code} ({}); {cause}",
                ended["reason"].text()
            )
        }
        (_, Value::Null) => format!("container {name} is not ready"),
        (_, waiting) => {
            let why = waiting["message"]
                .as_str()
                .unwrap_or(waiting["reason"].text());
            format!("container {name} waits: {why}")
        }
    })
}

/// A Go program's complaint about a name that it does not know. It stops before any value.
fn unknown_setting(log: &str) -> Option<&str> {
    [
        "unrecognized feature gate: ",
        "unknown flag: ",
        "flag provided but not defined: ",
    ]
    .iter()
    .find_map(|start| {
        let rest = &log[log.find(start)?..];
        let name = rest[start.len()..]
            .bytes()
            .take_while(|byte| byte.is_ascii_alphanumeric() || *byte == b'-');
        Some(&rest[..start.len() + name.take(80).count()])
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_status_from_before_the_last_change_is_not_updated() {
        let status = json!({ "observedGeneration": 1, "replicas": 3, "updatedReplicas": 3, "readyReplicas": 2 });
        let rollout = |generation| {
            let metadata = json!({ "generation": generation });
            let spec = json!({ "replicas": 3 });
            Rollout::of(
                &json!({ "kind": "StatefulSet", "metadata": metadata, "spec": spec, "status": status }),
            )
        };
        assert_eq!(
            rollout(1),
            Rollout {
                wanted: 3,
                ready: 2,
                available: true,
                updated: true
            }
        );
        assert!(!rollout(2).updated);
    }

    #[test]
    fn a_crash_is_told_without_the_containers_output() {
        let ended =
            json!({ "terminated": { "exitCode": 1, "reason": "Error", "message": "token=abc" } });
        let container = json!({ "name": "etcd", "state": { "waiting": {} }, "lastState": ended });
        let trouble = pod_trouble(&json!({ "status": { "containerStatuses": [container] } }));
        assert_eq!(
            trouble.unwrap(),
            "container etcd ended with code 1 (Error); see its log"
        );
        assert_eq!(
            unknown_setting("Error: unknown flag: --tokn=abc\n"),
            Some("unknown flag: --tokn")
        );
    }
}
