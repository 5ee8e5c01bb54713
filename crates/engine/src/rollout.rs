//! How far a workload has come, and why it is no further.

use hostplane_api::views::{Claim, ClaimPhase, Labels, Pod, Scale};

use crate::{Live, Namespace, events, kinds};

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

    pub fn of<V>(workload: &Live<V>) -> Self {
        let Scale { spec, status } = workload.view();
        let idle = |available, updated| Self {
            wanted: 0,
            ready: 0,
            available,
            updated,
        };
        if workload.kind() == kinds::CRON_JOB {
            return idle(true, true);
        } else if workload.kind() == kinds::JOB {
            let is_done = workload.holds("Complete");
            return idle(
                is_done || status.active > 0,
                is_done && !workload.is_being_deleted(),
            );
        }
        let (wanted, ready) = (spec.replicas, status.ready_replicas);
        let available = match workload.annotation(Self::ONE_IS_ENOUGH) {
            _ if workload.kind() != kinds::STATEFUL_SET => workload.holds("Available"),
            Some(_) => ready > 0,
            None => ready > wanted / 2,
        };
        let updated = status.observed_generation >= workload.generation().unwrap_or_default()
            && status.updated_replicas == wanted
            && status.replicas == wanted;
        Self {
            wanted,
            ready,
            available,
            updated,
        }
    }

    /// Also while the old pods serve and a new one does not come up.
    pub fn lacks_replicas<V>(workload: &Live<V>) -> bool {
        let rollout = Self::of(workload);
        rollout.ready < rollout.wanted || workload.view::<Scale>().status.unavailable_replicas > 0
    }

    pub fn is_complete(&self) -> bool {
        self.updated && self.ready == self.wanted
    }

    /// Why a pod does not run, without anything from its log.
    pub fn trouble_of(pod: &Live<Pod>) -> Option<String> {
        if let Some(scheduled) = pod.condition("PodScheduled").filter(|one| one.is_false()) {
            return Some(scheduled.message);
        }
        let container = pod.status.all_containers().find(|one| !one.ready)?;
        let name = &container.name;
        // The message of a terminated container is its log, which may hold what a status must not.
        Some(match (container.last_end(), &container.state.waiting) {
            (Some(end), _) if end.is_out_of_memory() => {
                format!("container {name} was killed for lack of memory (OOMKilled)")
            }
            (Some(end), _) if end.exit_code != 0 => {
                let cause = unknown_setting(&end.message).unwrap_or("see its log");
                let (code, reason) = (end.exit_code, &end.reason);
                format!("container {name} ended with code {code} ({reason}); {cause}")
            }
            (_, None) => format!("container {name} is not ready"),
            (_, Some(waiting)) => {
                let why = waiting.message.as_ref().unwrap_or(&waiting.reason);
                format!("container {name} waits: {why}")
            }
        })
    }

    /// One sentence for a condition's message, with the first cause that the cluster records.
    pub async fn explain(namespace: Namespace<'_>, workload: &Live<Scale>) -> String {
        let pods = match Self::of(workload).is_complete() {
            true => Vec::new(),
            false => namespace.list(kinds::POD),
        };
        Self::explain_among(namespace, workload, &pods).await
    }

    /// The same, for pods that are not in the cache.
    pub async fn explain_among(
        namespace: Namespace<'_>,
        workload: &Live<Scale>,
        pods: &[Live<Pod>],
    ) -> String {
        let (id, rollout) = (workload.id(), Self::of(workload));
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
            summary += &format!(" and {} updated", workload.status.updated_replicas);
        }
        match cause(namespace, workload, pods).await {
            Some(cause) => format!("{summary}: {cause}"),
            None => summary,
        }
    }
}

async fn cause(
    namespace: Namespace<'_>,
    workload: &Live<Scale>,
    pods: &[Live<Pod>],
) -> Option<String> {
    if let Some(failure) = workload.condition("ReplicaFailure") {
        return Some(failure.message);
    }
    let selects = |labels: Labels| {
        let mut selector = workload.spec.selector.match_labels.iter();
        selector.all(|(key, value)| labels.get(key) == Some(value))
    };
    let claims = namespace.list::<Claim>(kinds::CLAIM);
    let is_unbound =
        |claim: &&Live<Claim>| claim.status.phase == ClaimPhase::Pending && selects(claim.labels());
    if let Some(claim) = claims.iter().find(is_unbound) {
        let why = events::latest_message(namespace, claim).await;
        let why = why.map(|why| format!(": {why}")).unwrap_or_default();
        let (name, size) = (claim.name(), &claim.spec.resources.requests.storage);
        return Some(format!("claim {name} for {size} is not bound{why}"));
    }
    let pods: Vec<_> = pods.iter().filter(|pod| selects(pod.labels())).collect();
    if pods.is_empty() && workload.kind() == kinds::STATEFUL_SET {
        // A StatefulSet has no condition for a pod that was refused.
        return events::latest_message(namespace, workload).await;
    }
    pods.iter()
        .find_map(|pod| Some(format!("pod {}: {}", pod.name(), Rollout::trouble_of(pod)?)))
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
            let set = json!({ "metadata": metadata, "spec": spec, "status": status });
            Rollout::of(&Live::<()>::new(kinds::STATEFUL_SET, set))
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
        let pod = json!({ "status": { "containerStatuses": [container] } });
        let trouble = Rollout::trouble_of(&Live::new(kinds::POD, pod));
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
