//! A StatefulSet replaces a pod only while all the others are ready, so a rollout that mends one never gets to it.

use hostplane_engine::object::Fields;
use hostplane_engine::{Namespace, kinds, patch};
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::{claims, pods};
use crate::components::etcd;

/// Longer than an election, during which no member is ready.
const PATIENCE: SignedDuration = SignedDuration::from_secs(20);

/// Deletes etcd's pods of an older template that no quorum depends on.
pub async fn replace_members(namespace: Namespace<'_>, now: Timestamp) -> anyhow::Result<()> {
    let live = namespace
        .get(&kinds::STATEFUL_SET.named(etcd::NAME.0))
        .unwrap_or_default();
    let is_current = live["status"]["observedGeneration"] == live["metadata"]["generation"];
    let Some(revision) = live["status"]["updateRevision"]
        .as_str()
        .filter(|_| is_current)
    else {
        return Ok(());
    };
    let members: Vec<_> = pods::of(namespace, etcd::NAME).collect();
    let is_outdated = |pod: &&Value| {
        pod.label("controller-revision-hash")
            .is_some_and(|own| own != revision)
    };
    for pod in members.iter().filter(is_outdated) {
        let has_been_down = pod.condition("Ready").is_some_and(|ready| {
            let since = ready["lastTransitionTime"].text().parse::<Timestamp>();
            ready["status"] == "False"
                && since.is_ok_and(|since| now.duration_since(since) > PATIENCE)
        });
        // Its older rule against sharing a node also keeps the new members away from it.
        let is_alone = members.len() > 1
            && members
                .iter()
                .all(|other| other == pod || is_unschedulable(other) && !is_outdated(&other));
        if (has_been_down || is_alone || is_unschedulable(pod))
            && claims::obstacle_to_stopping(namespace).is_none()
        {
            patch::delete(namespace, kinds::POD, pod).await?;
        }
    }
    Ok(())
}

fn is_unschedulable(pod: &Value) -> bool {
    pod.condition("PodScheduled")
        .is_some_and(|scheduled| scheduled["status"] == "False")
}
