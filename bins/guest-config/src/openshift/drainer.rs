//! Drains a Node, or opens it again, when its machine-config daemon asks.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, bail};
use futures::{StreamExt, stream};
use hostplane_engine::object::Fields;
use hostplane_engine::{
    Cluster, Kind, Reconciler, RequestError, Subject, Watch, conditions, patch,
};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::requests::{self, full_name, some_of};
use super::{kinds, upgrade};
use crate::board::{Concern, Remark};
use crate::context::{Context, Permit};
use crate::controllers::GuestController;

const DESIRED: &str = "machineconfiguration.openshift.io/desiredDrain";
const APPLIED: &str = "machineconfiguration.openshift.io/lastAppliedDrain";
const MIRROR: &str = "kubernetes.io/config.mirror";
const RECHECK: Duration = Duration::from_secs(5);
const EVICTIONS_AT_ONCE: usize = 8;
/// No kubelet confirms the end of a pod on an unreachable Node.
const PATIENCE_WITH_UNREACHABLE: SignedDuration = SignedDuration::from_mins(5);

/// What the Node has asked for and not got yet, such as `drain-HASH`.
pub fn open_request(node: &Value) -> Option<&str> {
    node.annotation(DESIRED)
        .filter(|desired| !desired.is_empty() && node.annotation(APPLIED) != Some(desired))
}

pub struct Drainer(Arc<Context>);

impl GuestController for Drainer {
    fn new(context: Arc<Context>) -> Self {
        Self(context)
    }

    fn affected_from_outside(context: &Context, kind: &'static Kind, _: &Value) -> Vec<Subject> {
        if kind != kinds::CONTROL_PLANE {
            return Vec::new();
        }
        context
            .guest
            .root()
            .mentioning(kinds::NODE, DESIRED)
            .into_iter()
            .map(|name| Subject::new("", name))
            .collect()
    }
}

impl Reconciler for Drainer {
    const NAME: &'static str = "drainer";

    fn watches(&self) -> Vec<Watch> {
        vec![Watch::all(kinds::NODE)]
    }

    fn affected(&self, _: &Cluster, changed: &hostplane_engine::Live) -> Vec<Subject> {
        let node = changed.json();
        vec![Subject::of(node)]
    }

    async fn reconcile(
        &self,
        guest: &Cluster,
        subject: &Subject,
    ) -> anyhow::Result<Option<Duration>> {
        let node = guest
            .root()
            .get(&kinds::NODE.named(&subject.name))
            .unwrap_or_default();
        let outcome = match open_request(&node).map(|request| (request, self.0.permit())) {
            None => Ok(None),
            Some((_, Permit::Withheld(until))) => return Ok(until),
            Some((request, Permit::Granted(_))) => self.serve(&node, request).await,
        };
        let source = format!("drain {}", subject.name);
        let Some(awaited) = outcome.as_ref().ok().and_then(Option::as_ref) else {
            return self.0.board.post_outcome(&source, outcome).map(|_| None);
        };
        let message = format!("the drain of Node {} waits for {awaited}", subject.name);
        tracing::info!("{message}");
        self.0
            .board
            .post(&source, vec![Remark(Concern::Note, message)]);
        Ok(Some(RECHECK))
    }
}

impl Drainer {
    /// Returns what it waits for.
    async fn serve(&self, node: &Value, request: &str) -> anyhow::Result<Option<String>> {
        let nodes = self.0.guest.root();
        let mut done = json!({ "metadata": { "annotations": { APPLIED: request } } });
        let node = match request.split('-').next() {
            Some("uncordon") => {
                done["spec"] = json!({ "unschedulable": null });
                node.clone()
            }
            Some("drain") => {
                let closed = json!({ "spec": { "unschedulable": true } });
                let node = patch::converge(nodes, kinds::NODE, node, &closed).await?;
                let left = self
                    .evict_from(&node)
                    .await
                    .with_context(|| format!("cannot drain Node {}", node.name()))?;
                if !left.is_empty() {
                    return Ok(Some(some_of(left)));
                }
                node
            }
            _ => bail!(
                "Node {}: {DESIRED} is {request:?}, which is neither drain nor uncordon",
                node.name()
            ),
        };
        patch::converge(nodes, kinds::NODE, &node, &done)
            .await
            .map(|_| None)
    }

    /// Returns the pods that are still there, each with the reason.
    async fn evict_from(&self, node: &Value) -> Result<Vec<String>, RequestError> {
        let (client, now) = (&self.0.guest_client, conditions::now());
        let selector = format!("spec.nodeName={}", node.name());
        let pods = requests::list(client, kinds::POD, &selector, &|pod| {
            must_go(pod, node, now)
        })
        .await?;
        let evictions = stream::iter(pods).map(|pod| async move {
            let evicted = if pod.is_being_deleted() {
                Ok(())
            } else {
                requests::evict(client, &pod).await
            };
            match evicted {
                Ok(()) => Ok(format!("pod {} to end", full_name(&pod))),
                Err(RequestError::Refused { message, .. }) => {
                    Ok(format!("pod {} ({message})", full_name(&pod)))
                }
                Err(error) => Err(error),
            }
        });
        evictions
            .buffer_unordered(EVICTIONS_AT_ONCE)
            .collect::<Vec<_>>()
            .await
            .into_iter()
            .collect()
    }
}

fn must_go(pod: &Value, node: &Value, now: Timestamp) -> bool {
    let mut owners = pod["metadata"]["ownerReferences"].items().iter();
    let would_return = pod.annotation(MIRROR).is_some()
        || owners
            .any(|owner| owner["kind"] == kinds::DAEMON_SET.name && owner["controller"] == true);
    let is_unreachable = node
        .condition("Ready")
        .is_some_and(|ready| ready["status"] == "Unknown");
    let due = pod["metadata"]["deletionTimestamp"]
        .text()
        .parse::<Timestamp>();
    let is_given_up =
        is_unreachable && due.is_ok_and(|due| now.duration_since(due) > PATIENCE_WITH_UNREACHABLE);
    !would_return && !is_given_up && pod.name() != upgrade::daemon_name(node.name())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pod_that_does_not_end_is_given_up_only_on_an_unreachable_node_after_five_minutes() {
        let pod =
            json!({ "metadata": { "name": "a", "deletionTimestamp": "2026-01-01T00:00:00Z" } });
        let waits = |ready: &str, time: &str| {
            let node =
                json!({ "status": { "conditions": [{ "type": "Ready", "status": ready }] } });
            must_go(&pod, &node, format!("2026-01-01T{time}Z").parse().unwrap())
        };
        assert!(waits("Unknown", "00:04:59") && waits("False", "09:00:00"));
        assert!(!waits("Unknown", "00:05:01"));
    }
}
