//! Before a control plane goes, its guest gives back what it holds in the cloud.

mod steps;
mod views;

use std::sync::Arc;
use std::time::Duration;

use hostplane_api::hypershift;
use hostplane_engine::conditions::Finding;
use hostplane_engine::{Cluster, Live, Reconciler, Subject, Watch};
use hostplane_runtime::describe;
use parking_lot::Mutex;
use tokio::time::Instant;

use self::steps::{Steps, is_outage};
use super::messages::some_of;
use crate::context::Context;
use crate::controller::{GuestController, OwnCache, whole_guest};
use crate::kinds;
use crate::names::CLOUD_RESOURCES_DESTROYED as DESTROYED;
use crate::views::ClusterSpec;

const RECHECK: Duration = Duration::from_secs(5);
/// Half of what the control plane's operator allows for the whole.
const LONGEST_OUTAGE: Duration = Duration::from_mins(5);

pub struct Teardown {
    context: Arc<Context>,
    unreachable_since: Mutex<Option<Instant>>,
}

impl GuestController for Teardown {
    fn new(context: Arc<Context>) -> Self {
        Self {
            context,
            unreachable_since: Mutex::default(),
        }
    }

    fn affected_from_outside(_: &Context, changed: &Live) -> Vec<Subject> {
        whole_guest(changed.kind() == kinds::CONTROL_PLANE && changed.is_being_deleted())
    }

    /// It has to report on a guest that never answers, so it waits for no cache of that.
    fn own_cache(context: &Context) -> Option<OwnCache> {
        Some(OwnCache {
            cluster: context.management.afresh(),
            only_namespace: Some(context.namespace.clone()),
        })
    }
}

impl Reconciler for Teardown {
    const NAME: &'static str = "teardown";

    /// The engine runs nothing without a watch.
    fn watches(&self) -> Vec<Watch> {
        vec![Watch::all(kinds::CONTROL_PLANE)]
    }

    fn affected(&self, _: &Cluster, _: &Live) -> Vec<Subject> {
        Vec::new()
    }

    async fn reconcile(&self, _: &Cluster, _: &Subject) -> anyhow::Result<Option<Duration>> {
        let Some(control_plane) = self.context.control_plane().filter(is_due) else {
            return Ok(None);
        };
        let finding = match self
            .context
            .home()
            .get::<()>(&kinds::DEPLOYMENT.named("kube-apiserver"))
        {
            None => skipped("the Deployment kube-apiserver is gone"),
            Some(_) => {
                let outcome = Steps {
                    context: &self.context,
                    spec: ClusterSpec::of(&control_plane),
                }
                .run()
                .await;
                judge(outcome, &mut self.unreachable_since.lock(), Instant::now())
            }
        };
        let due = (!finding.holds()).then_some(RECHECK);
        self.context.status.set_condition(DESTROYED, finding);
        Ok(due)
    }
}

/// While the version operator runs, it brings back the operators that make cloud resources.
fn is_due(control_plane: &Live) -> bool {
    control_plane.is_being_deleted()
        && control_plane.annotation(hypershift!("cleanup-cloud-resources")) == Some("true")
        && control_plane.holds("CVOScaledDown")
        && !control_plane.holds(DESTROYED)
}

fn skipped(cause: &str) -> Finding {
    Finding::new(
        false,
        "CloudResourcesCleanupSkipped",
        format!("cloud resources may remain: {cause}"),
    )
}

fn judge(
    outcome: anyhow::Result<steps::Left>,
    unreachable_since: &mut Option<Instant>,
    now: Instant,
) -> Finding {
    let since = unreachable_since.take().unwrap_or(now);
    match outcome {
        Ok(left) if left.is_empty() => Finding::new(
            true,
            DESTROYED,
            "the hosted cluster has given back its cloud resources",
        ),
        Ok(left) => {
            let groups: Vec<_> = left
                .into_iter()
                .map(|(group, names)| format!("{group} ({})", some_of(names)))
                .collect();
            Finding::new(
                false,
                "RemainingCloudResources",
                format!("waiting for {}", groups.join("; ")),
            )
        }
        Err(error) => {
            *unreachable_since = is_outage(&error).then_some(since);
            if unreachable_since.is_some() && now - since >= LONGEST_OUTAGE {
                return skipped("the hosted cluster's API server has not answered for 5 minutes");
            }
            Finding::new(false, "ErrorOccurred", describe(&*error))
        }
    }
}

#[cfg(test)]
mod tests {
    use hostplane_engine::RequestError;

    use super::*;

    #[test]
    fn only_five_minutes_without_any_answer_end_the_teardown() {
        let (start, mut since) = (Instant::now(), None);
        let mut at = |minute, code| {
            let error = anyhow::Error::new(RequestError::Refused {
                code,
                message: String::new(),
            })
            .context("a step");
            judge(Err(error), &mut since, start + Duration::from_mins(minute)).reason
        };
        for (minute, code) in [(0, 503), (4, 503), (5, 403), (6, 503), (10, 504)] {
            assert_eq!(at(minute, code), "ErrorOccurred", "{minute}");
        }
        assert_eq!(at(11, 503), "CloudResourcesCleanupSkipped");
    }
}
