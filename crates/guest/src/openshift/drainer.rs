//! Drains a Node, or opens it again, when its machine-config daemon asks.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, bail};
use futures::{StreamExt, stream};
use hostplane_api::ConditionStatus;
use hostplane_api::views::Owner;
use hostplane_engine::{
    Cluster, Live, Patch, Reconciler, RequestError, Subject, Watch, conditions,
};
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use super::machine_config::{APPLIED_DRAIN, DESIRED_DRAIN, daemon_name, open_drain_request};
use super::messages::{full_name, some_of};
use crate::configured;
use crate::context::{Context, Permit};
use crate::controller::GuestController;
use crate::kinds;

const MIRROR: &str = "kubernetes.io/config.mirror";
const RECHECK: Duration = Duration::from_secs(5);
const EVICTIONS_AT_ONCE: usize = 8;
/// No kubelet confirms the end of a pod on an unreachable Node.
const UNREACHABLE_LIMIT: SignedDuration = SignedDuration::from_mins(5);

/// Of a Node's spec. `None` opens the Node again.
#[derive(Serialize)]
struct Cordon {
    unschedulable: Option<bool>,
}

pub struct Drainer(Arc<Context>);

impl GuestController for Drainer {
    fn new(context: Arc<Context>) -> Self {
        Self(context)
    }

    fn affected_from_outside(context: &Context, changed: &Live) -> Vec<Subject> {
        if changed.kind() != kinds::CONTROL_PLANE {
            return Vec::new();
        }
        context
            .guest
            .root()
            .mentioning(kinds::NODE, DESIRED_DRAIN)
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

    fn affected(&self, _: &Cluster, changed: &Live) -> Vec<Subject> {
        vec![changed.subject()]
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
        let outcome = match open_drain_request(&node).map(|request| (request, self.0.permit())) {
            None => Ok(None),
            Some((_, Permit::Withheld(until))) => return Ok(until),
            Some((request, Permit::Granted(_))) => self.serve(node.clone(), request).await,
        };
        let source = format!("drain {}", subject.name);
        let Some(awaited) = outcome.as_ref().ok().and_then(Option::as_ref) else {
            return self.0.status.report_outcome(&source, outcome).map(|_| None);
        };
        let message = format!("the drain of Node {} waits for {awaited}", subject.name);
        tracing::info!("{message}");
        self.0
            .status
            .report(&source, vec![configured::note(message)]);
        Ok(Some(RECHECK))
    }
}

impl Drainer {
    /// Returns what it waits for.
    async fn serve(&self, mut node: Live, request: &str) -> anyhow::Result<Option<String>> {
        let nodes = self.0.guest.root();
        let cordon = |unschedulable| Patch::new().spec(&Cordon { unschedulable });
        let done = match request.split('-').next() {
            Some("uncordon") => cordon(None),
            Some("drain") => {
                nodes.update(&mut node, &cordon(Some(true))).await?;
                let left = self.evict_from(&node).await;
                let left = left.with_context(|| format!("cannot drain Node {}", node.name()))?;
                if !left.is_empty() {
                    return Ok(Some(some_of(left)));
                }
                Patch::new()
            }
            _ => bail!(
                "Node {}: {DESIRED_DRAIN} is {request:?}, which is neither drain nor uncordon",
                node.name()
            ),
        };
        nodes
            .update(&mut node, &done.annotation(APPLIED_DRAIN, request))
            .await?;
        Ok(None)
    }

    /// Returns the pods that are still there, each with the reason.
    async fn evict_from(&self, node: &Live) -> Result<Vec<String>, RequestError> {
        let (guest, now) = (&self.0.uncached_guest, conditions::now());
        let selector = format!("spec.nodeName={}", node.name());
        let pods = guest
            .root()
            .fetch_where(kinds::POD, &selector, &|pod| must_go(pod, node, now))
            .await?;
        let evictions = stream::iter(pods).map(|pod| async move {
            let evicted = if pod.is_being_deleted() {
                Ok(())
            } else {
                guest.namespace(pod.namespace()).evict(&pod).await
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

fn must_go(pod: &Live, node: &Live, now: Timestamp) -> bool {
    let is_daemon_set =
        |owner: &Owner| owner.kind == kinds::DAEMON_SET.name && owner.controller == Some(true);
    let would_return = pod.annotation(MIRROR).is_some() || pod.owners().iter().any(is_daemon_set);
    let is_unreachable = node
        .condition("Ready")
        .is_some_and(|ready| ready.status == ConditionStatus::Unknown);
    let is_given_up = is_unreachable
        && pod
            .deleted_at()
            .is_some_and(|due| now.duration_since(due) > UNREACHABLE_LIMIT);
    !would_return && !is_given_up && pod.name() != daemon_name(node.name())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_pod_that_does_not_end_is_given_up_only_on_an_unreachable_node_after_five_minutes() {
        let pod =
            json!({ "metadata": { "name": "a", "deletionTimestamp": "2026-01-01T00:00:00Z" } });
        let waits = |ready: &str, time: &str| {
            let node =
                json!({ "status": { "conditions": [{ "type": "Ready", "status": ready }] } });
            must_go(
                &Live::new(kinds::POD, pod.clone()),
                &Live::new(kinds::NODE, node),
                format!("2026-01-01T{time}Z").parse().unwrap(),
            )
        };
        assert!(waits("Unknown", "00:04:59") && waits("False", "09:00:00"));
        assert!(!waits("Unknown", "00:05:01"));
    }
}
