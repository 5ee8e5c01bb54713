//! The conditions.

use hostplane_api::agent_service::{COMPLETED, HEALTHY};
use hostplane_api::views::Scale;
use hostplane_api::{Condition, ConditionStatus};
use hostplane_engine::conditions::{self, Finding};
use hostplane_engine::readiness::Readiness;
use hostplane_engine::{Live, Namespace, Report, Rollout, kinds};
use serde::{Deserialize, Serialize};

use crate::config::{ENABLE_IMAGE_SERVICE, FirstAnnotations, enables_image_service};
use crate::names::{ADMISSION, IMAGES, SERVICE};
use crate::reason::Reason;

#[derive(Clone, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
struct Status {
    conditions: Vec<Condition>,
}

hostplane_api::has_conditions!(Status);

/// From the cache and not from the plan, so it stays true while the spec is invalid.
pub async fn health(home: Namespace<'_>, config: &Live, is_openshift: bool) -> Finding {
    let has_images = enables_image_service(FirstAnnotations::of(config).get(ENABLE_IMAGE_SERVICE));
    let workloads = [
        Some(kinds::DEPLOYMENT.named(SERVICE.name)),
        is_openshift.then(|| kinds::DEPLOYMENT.named(ADMISSION)),
        has_images.then(|| kinds::STATEFUL_SET.named(IMAGES.name)),
    ];
    for id in workloads.into_iter().flatten() {
        let Some(live) = home.get(&id) else {
            return Reason::UNREADABLE_WORKLOAD.finding(format!("{id} does not exist"));
        };
        let fault = if id.kind == kinds::DEPLOYMENT {
            deployment_fault(&live)
        } else {
            stateful_set_fault(&live)
        };
        if let Some(fault) = fault {
            let detail = Rollout::explain(home, &live).await;
            return Reason::DEPLOYMENT.finding(format!("{id} {fault}. {detail}"));
        }
    }
    Finding::new(true, "DeploymentSucceeded", "Every workload is healthy.")
}

fn deployment_fault(deployment: &Live<Scale>) -> Option<String> {
    if !deployment.holds("Available") {
        return Some("is not available".into());
    }
    let progress = deployment.condition("Progressing")?;
    progress.is_false().then(|| "is not progressing".into())
}

fn stateful_set_fault(set: &Live<Scale>) -> Option<String> {
    let (wanted, status) = (set.spec.replicas, &set.status);
    let counts = [
        ("created", status.replicas),
        ("ready", status.ready_replicas),
        ("current", status.current_replicas),
        ("updated", status.updated_replicas),
    ];
    let (word, count) = counts.into_iter().find(|(_, count)| *count != wanted)?;
    Some(format!("has {count} {word} replicas and wants {wanted}"))
}

pub async fn write(
    root: Namespace<'_>,
    config: Live,
    completed: Finding,
    healthy: Finding,
) -> anyhow::Result<()> {
    let mut report = Report::<Status>::new(root, config, conditions::now())?;
    // The CRD has no such field in a condition.
    report.has_generations = false;
    report.set(COMPLETED, completed);
    report.set(HEALTHY, healthy);
    let fault = Finding::first(
        &report.status.conditions,
        &[COMPLETED, HEALTHY],
        ConditionStatus::False,
    );
    report.set_readiness(fault.map_or(
        Readiness::Ready(Finding::as_expected("")),
        Readiness::Pending,
    ));
    report.write().await?;
    Ok(())
}
