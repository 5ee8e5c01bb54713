//! Before a control plane goes, its guest may have to give back load balancers and volumes.

use std::time::Duration;

use hostplane_api::views::Scale;
use hostplane_api::{ConditionStatus, hypershift};
use hostplane_control_plane::controller::report::{self, Report};
use hostplane_engine::FINALIZER;
use hostplane_engine::conditions::Finding;
use hostplane_engine::events::Severity;
use hostplane_engine::{Desired, Live, Namespace, Patch, kinds};
use jiff::SignedDuration;

use crate::{Environment, aws};

const SCALED_DOWN: &str = "CVOScaledDown";
/// hosted-cluster-config-operator sets it.
const DESTROYED: &str = "CloudResourcesDestroyed";
const TIMED_OUT: &str = "CloudResourcesDeletionTimedOut";
const LIMIT: SignedDuration = SignedDuration::from_mins(10);
const RECHECK: Duration = Duration::from_secs(15);

/// Returns when to look again, or `None` once the control plane may go.
pub async fn advance(
    namespace: Namespace<'_>,
    object: &Live,
    environment: &Environment,
) -> anyhow::Result<Option<Duration>> {
    if !object.has_finalizer(FINALIZER) {
        return Ok(None);
    }
    if wants_cleanup(object) {
        let mut report = report::open(namespace, object.clone())?;
        if !is_cleanup_over(&report) {
            clean_up(&mut report).await?;
            report::write(report).await?;
            return Ok(Some(RECHECK));
        }
    }
    // Its condition says what it waits for, and it gives up by itself.
    let is_held = environment.aws.is_some() && aws::holds_up_deletion(object);
    Ok(is_held.then_some(RECHECK))
}

/// With an identity that AWS refuses, nothing could be deleted. Any other fault of AWS may pass.
fn wants_cleanup(object: &Live) -> bool {
    let identity = object.condition("ValidAWSIdentityProvider");
    let is_locked_out = aws::is_on_aws(object)
        && identity.is_some_and(|valid| !valid.is_true() && valid.reason != aws::AWS_ERROR);
    object.annotation(hypershift!("cleanup-cloud-resources")) == Some("true") && !is_locked_out
}

fn is_cleanup_over(report: &Report) -> bool {
    report.find(DESTROYED).is_some_and(|destroyed| {
        destroyed.status == ConditionStatus::True
            || ["CloudResourcesCleanupSkipped", TIMED_OUT].contains(&&*destroyed.reason)
    })
}

async fn clean_up(report: &mut Report<'_>) -> anyhow::Result<()> {
    // It would bring back the operators that make cloud resources.
    let operator = Desired::if_present(kinds::DEPLOYMENT.named("cluster-version-operator"));
    let stopped = operator.always(Patch::new().replicas(0));
    let operator = report.namespace.ensure::<Scale>(&stopped).await?;
    let finding = match operator.is_some_and(|operator| operator.status.replicas > 0) {
        true => Finding::new(
            false,
            "WaitingForScaleDown",
            "waiting for the pods of cluster-version-operator to end",
        ),
        false => Finding::new(true, SCALED_DOWN, ""),
    };
    report.set(SCALED_DOWN, finding);

    let steps = [SCALED_DOWN, DESTROYED]
        .into_iter()
        .filter_map(|name| report.find(name));
    let last_progress = steps.map(|step| step.last_transition_time).max();
    if last_progress.is_some_and(|then| report.now.duration_since(then) > LIMIT) {
        let left = report
            .find(DESTROYED)
            .map_or("the guest did not report", |destroyed| &destroyed.message);
        let message = format!(
            "gave up after {} minutes, so cloud resources may remain: {left}",
            LIMIT.as_mins()
        );
        tracing::warn!(name = report.object.name(), "{message}");
        report.event(Severity::Warning, TIMED_OUT, &message).await;
        report.set(DESTROYED, Finding::new(false, TIMED_OUT, message));
    }
    Ok(())
}
