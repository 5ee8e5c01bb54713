//! Before a control plane goes, its guest may have to give back load balancers and volumes.

use std::time::Duration;

use hostplane_api::control_plane::PlatformKind;
use hostplane_api::{Condition, ConditionStatus, hypershift};
use hostplane_control_plane::controller::lifecycle;
use hostplane_control_plane::controller::report::Report;
use hostplane_engine::conditions::{self, Finding};
use hostplane_engine::events::{self, Severity};
use hostplane_engine::object::Fields;
use hostplane_engine::{Namespace, finalizer, kinds, patch};
use jiff::SignedDuration;
use serde_json::{Value, json};

use crate::{Environment, aws, components};

const SCALED_DOWN: &str = "CVOScaledDown";
/// hosted-cluster-config-operator sets it.
const DESTROYED: &str = "CloudResourcesDestroyed";
const TIMED_OUT: &str = "CloudResourcesDeletionTimedOut";
const LIMIT: SignedDuration = SignedDuration::from_mins(10);
const RECHECK: Duration = Duration::from_secs(15);

pub async fn advance(
    namespace: Namespace<'_>,
    object: Value,
    environment: &Environment,
) -> anyhow::Result<Option<Duration>> {
    if finalizer::is_on(&object) && wants_cleanup(&object) {
        let mut report = Report::new(namespace, object.clone(), conditions::now())?;
        if !is_cleanup_over(&report) {
            clean_up(&mut report).await?;
            report.write().await?;
            return Ok(Some(RECHECK));
        }
    }
    // Its condition says what it waits for, and it gives up by itself.
    if environment.aws.is_some() && finalizer::is_on(&object) && aws::holds_up_deletion(&object) {
        return Ok(Some(RECHECK));
    }
    lifecycle::finalize(namespace, &object, &components::names().collect::<Vec<_>>()).await?;
    Ok(None)
}

/// With an identity that AWS refuses, nothing could be deleted. Any other fault of AWS may pass.
fn wants_cleanup(object: &Value) -> bool {
    let identity = object.condition("ValidAWSIdentityProvider");
    let is_locked_out = object["spec"]["platform"]["type"] == json!(PlatformKind::Aws)
        && identity
            .is_some_and(|valid| valid["status"] != "True" && valid["reason"] != aws::AWS_ERROR);
    object.annotation(hypershift!("cleanup-cloud-resources")) == Some("true") && !is_locked_out
}

fn is_cleanup_over(report: &Report) -> bool {
    find(report, DESTROYED).is_some_and(|destroyed| {
        destroyed.status == ConditionStatus::True
            || ["CloudResourcesCleanupSkipped", TIMED_OUT].contains(&&*destroyed.reason)
    })
}

async fn clean_up(report: &mut Report<'_>) -> anyhow::Result<()> {
    // It would bring back the operators that make cloud resources.
    let operator = report
        .namespace
        .get(&kinds::DEPLOYMENT.named("cluster-version-operator"));
    if let Some(operator) = &operator {
        patch::converge(
            report.namespace,
            kinds::DEPLOYMENT,
            operator,
            &json!({ "spec": { "replicas": 0 } }),
        )
        .await?;
    }
    let finding = match operator.is_some_and(|operator| operator["status"]["replicas"].count() > 0)
    {
        true => Finding::new(
            false,
            "WaitingForScaleDown",
            "waiting for the pods of cluster-version-operator to end",
        ),
        false => Finding::new(true, SCALED_DOWN, ""),
    };
    report.set_named(SCALED_DOWN, finding);

    let steps = [SCALED_DOWN, DESTROYED]
        .into_iter()
        .filter_map(|name| find(report, name));
    let last_progress = steps.map(|step| step.last_transition_time).max();
    if last_progress.is_some_and(|then| report.now.duration_since(then) > LIMIT) {
        let left = find(report, DESTROYED)
            .map_or("the guest did not report", |destroyed| &destroyed.message);
        let message = format!(
            "gave up after {} minutes, so cloud resources may remain: {left}",
            LIMIT.as_mins()
        );
        tracing::warn!(name = report.object.name(), "{message}");
        events::publish(
            report.namespace,
            &report.object,
            Severity::Warning,
            TIMED_OUT,
            &message,
        )
        .await;
        report.set_named(DESTROYED, Finding::new(false, TIMED_OUT, message));
    }
    Ok(())
}

fn find<'a>(report: &'a Report, name: &str) -> Option<&'a Condition> {
    report
        .status
        .conditions
        .iter()
        .find(|condition| condition.name == name)
}
