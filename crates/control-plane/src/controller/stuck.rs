//! A StatefulSet replaces a pod only while all the others are ready, so a rollout that mends one never gets to it.

use hostplane_api::views::{Pod, Scale};
use hostplane_engine::{Live, Namespace};
use jiff::{SignedDuration, Timestamp};

use super::{claims, pods};
use crate::names::{self, ETCD};

/// Longer than an election, during which no member is ready.
const GRACE: SignedDuration = SignedDuration::from_secs(20);

/// Deletes etcd's pods that hold up a rollout, and that no quorum depends on.
pub async fn replace_members(namespace: Namespace<'_>, now: Timestamp) -> anyhow::Result<()> {
    let set: Live<Scale> = namespace.get(&names::etcd_members()).unwrap_or_default();
    let is_current = set.generation() == Some(set.status.observed_generation);
    let Some(revision) = set.status.update_revision.as_ref().filter(|_| is_current) else {
        return Ok(());
    };
    let members: Vec<_> = pods::of(namespace, ETCD).collect();
    let is_outdated = |pod: &&Live<Pod>| {
        pod.label("controller-revision-hash")
            .is_some_and(|own| own != revision)
    };
    for pod in members.iter().filter(is_outdated) {
        let unready = pod.condition("Ready").filter(|ready| ready.is_false());
        let down_since = unready.and_then(|ready| ready.last_transition_time);
        let has_been_down = down_since.is_some_and(|since| now.duration_since(since) > GRACE);
        // Its older rule against sharing a node also keeps the new members away from it.
        let is_alone = members.len() > 1
            && members
                .iter()
                .all(|other| other == pod || is_unschedulable(other) && !is_outdated(&other));
        if (has_been_down || is_alone || is_unschedulable(pod))
            && claims::obstacle_to_stopping(namespace).is_none()
        {
            namespace.delete(pod).await?;
        }
    }
    for pod in members.iter().filter(|pod| !is_outdated(pod)) {
        if is_overtaken(pod, &members) {
            namespace.delete(pod).await?;
        }
    }
    Ok(())
}

/// The scheduler waits five minutes before it tries a pod again that only another pod's rule kept
/// away. A younger member that has found a node shows that it is worth asking anew.
fn is_overtaken(pod: &Live<Pod>, members: &[Live<Pod>]) -> bool {
    let has_overtaken =
        |other: &Live<Pod>| other.holds("PodScheduled") && other.created_at() > pod.created_at();
    is_unschedulable(pod) && members.iter().any(has_overtaken)
}

fn is_unschedulable(pod: &Live<Pod>) -> bool {
    pod.condition("PodScheduled")
        .is_some_and(|scheduled| scheduled.is_false())
}
