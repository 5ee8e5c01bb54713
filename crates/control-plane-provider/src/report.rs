//! The status of a HostplaneControlPlane, most of which is its HostedCluster's.

use hostplane_api::control_plane_provider::Status;
use hostplane_api::hosted_cluster::UpdateState;
use hostplane_api::views::AnyCondition;
use hostplane_api::{AS_EXPECTED, ConditionStatus};
use hostplane_engine::conditions::Finding;
use hostplane_engine::events::Severity;
use hostplane_engine::readiness::{READY, Readiness, STALLED};
use hostplane_engine::{Blocked, Cause, Live, RequestError, joined};

use crate::views::HostedCluster;

pub const AVAILABLE: &str = "Available";
const SUCCEEDED: &str = "ReconciliationSucceeded";
const ROLLING_OUT: &str = "RollingOut";
const PAUSED: &str = "Paused";
/// These two reasons are no faults.
const WAITING: &str = "WaitingForCluster";
pub const DELETING: &str = "Deleting";
const UNREPORTED: &str = "Hostplane's operator has not reported on the HostedCluster yet";

pub type Report<'a> = hostplane_engine::Report<'a, Status>;

pub fn set_paused(report: &mut Report, is_paused: bool) {
    let reason = if is_paused { PAUSED } else { AS_EXPECTED };
    report.set(PAUSED, Finding::new(is_paused, reason, ""));
}

/// Says whether the spec has taken effect, here and then in the HostedCluster.
pub fn set_outcome(
    report: &mut Report,
    blocked: Option<Blocked>,
    hosted: Option<&Live<HostedCluster>>,
) {
    let own = blocked.map(|blocked| {
        let finding = blocked.finding(usual_reason(&blocked));
        match blocked.cause {
            Cause::Invalid => Readiness::Stalled(finding),
            _ => Readiness::Pending(finding),
        }
    });
    let fault = own.or_else(|| refusal(hosted?).map(Readiness::Stalled));
    let outcome = fault.clone().map(Readiness::into_finding);
    report.set(SUCCEEDED, outcome.unwrap_or(Finding::as_expected("")));
    report.set_readiness(fault.unwrap_or_else(|| readiness(hosted)));
    report.observe_generation();
}

/// The operator's word counts only if it is about the spec that the HostedCluster has now.
fn readiness(hosted: Option<&Live<HostedCluster>>) -> Readiness {
    let ready = hosted.and_then(|hosted| {
        let ready = hosted.condition(READY)?;
        (ready.observed_generation == hosted.generation()).then(|| copy(ready))
    });
    match ready {
        Some(ready) if ready.holds() => Readiness::Ready(ready),
        Some(ready) => Readiness::Pending(ready),
        None => Readiness::Pending(Finding::new(false, "WaitingForAvailable", UNREPORTED)),
    }
}

/// Call this last: it adds to the HostedCluster's word what this pass found.
pub fn reflect(report: &mut Report, hosted: Option<&Live<HostedCluster>>, wanted_version: &str) {
    report.status.external_managed_control_plane = true;
    report.set(AVAILABLE, availability(report, hosted));

    if let Some(version) = hosted.and_then(rolled_out) {
        report.status.version = Some(version);
    }
    let rollout = match report.status.version.as_deref() == Some(wanted_version) {
        true => Finding::new(false, AS_EXPECTED, ""),
        false => Finding::new(true, ROLLING_OUT, format!("rolling out {wanted_version}")),
    };
    report.set(ROLLING_OUT, rollout);
}

fn usual_reason(blocked: &Blocked) -> &'static str {
    match blocked.cause {
        Cause::Invalid => "InvalidConfiguration",
        Cause::Waiting => WAITING,
        Cause::Failed { .. } => "ReconciliationError",
    }
}

fn refusal(hosted: &Live<HostedCluster>) -> Option<Finding> {
    let stalled = hosted.condition(STALLED).filter(AnyCondition::is_true)?;
    Some(copy(stalled).with(false))
}

fn copy(condition: AnyCondition) -> Finding {
    Finding {
        status: condition.status,
        reason: condition.reason.into(),
        message: condition.message,
    }
}

/// It repeats the fault, because it is the one condition that Cluster API and `kubectl get` show.
fn availability(report: &Report, hosted: Option<&Live<HostedCluster>>) -> Finding {
    let waiting = |message| Finding::new(false, "WaitingForAvailable", message);
    let mut finding = match hosted.map(|hosted| hosted.condition(AVAILABLE).map(copy)) {
        None => waiting(""),
        Some(None) => waiting(UNREPORTED),
        Some(Some(theirs)) if theirs.holds() && report.status.initialization.is_none() => {
            waiting("the kubeconfig has not been copied")
        }
        Some(Some(theirs)) => theirs,
    };
    let fault = report.complaint(SUCCEEDED);
    if let Some(fault) = fault.filter(|fault| !finding.message.contains(fault)) {
        let parts = [finding.message.as_str(), fault];
        finding.message = joined(parts.iter().filter(|part| !part.is_empty()));
    }
    finding
}

fn rolled_out(hosted: &Live<HostedCluster>) -> Option<String> {
    let mut history = hosted.status.control_plane_version.history.iter();
    let last = history.find(|update| update.state == UpdateState::Completed)?;
    Some(format!("v{}", last.version))
}

/// Writes the status, and tells of a new fault in an Event.
pub async fn write(mut report: Report<'_>) -> Result<(), RequestError> {
    if report.write().await?
        && let Some(new) = report.changed(SUCCEEDED)
        && new.status == ConditionStatus::False
        && ![WAITING, DELETING].contains(&&*new.reason)
    {
        report
            .event(Severity::Warning, &new.reason, &new.message)
            .await;
    }
    Ok(())
}
