//! The status of a HostedControlPlane, and the Events for what changed in it.

use hostplane_api::control_plane::Status;
use hostplane_api::fields::ALL_APPLIED;
use hostplane_api::guest::MANIFESTS_APPLIED;
use hostplane_api::upkeep::HIBERNATE;
use hostplane_api::workers::NodeHealth;
use hostplane_api::{AS_EXPECTED, ConditionStatus, FieldError};
use hostplane_engine::conditions::{self, Finding};
use hostplane_engine::events::Severity;
use hostplane_engine::{Blocked, Live, Namespace};

use super::gauges;
use crate::validity::{self, INVALID_CONFIGURATION, INVALID_IMAGE};

pub type Report<'a> = hostplane_engine::Report<'a, Status>;

/// The conditions that this controller owns. Others in the list are left as they are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Topic {
    Available,
    Degraded,
    EtcdAvailable,
    ExternalDnsReachable,
    InfrastructureReady,
    KeysAvailable,
    KubeApiServerAvailable,
    ReconciliationActive,
    ReconciliationSucceeded,
    ValidConfiguration,
    ValidReleaseInfo,
}

impl Topic {
    /// Each new complaint of these is worth an Event: somebody has to act on it.
    const FAULTS: [Self; 4] = [
        Self::ValidConfiguration,
        Self::ValidReleaseInfo,
        Self::KeysAvailable,
        Self::ReconciliationSucceeded,
    ];

    pub const fn name(self) -> &'static str {
        match self {
            Self::Available => "Available",
            Self::Degraded => "Degraded",
            Self::EtcdAvailable => "EtcdAvailable",
            Self::ExternalDnsReachable => "ExternalDNSReachable",
            Self::InfrastructureReady => "InfrastructureReady",
            Self::KeysAvailable => "KeysAvailable",
            Self::KubeApiServerAvailable => "KubeAPIServerAvailable",
            Self::ReconciliationActive => "ReconciliationActive",
            Self::ReconciliationSucceeded => "ReconciliationSucceeded",
            Self::ValidConfiguration => "ValidHostedControlPlaneConfiguration",
            Self::ValidReleaseInfo => "ValidReleaseInfo",
        }
    }
}

impl AsRef<str> for Topic {
    fn as_ref(&self) -> &str {
        self.name()
    }
}

pub fn open(namespace: Namespace<'_>, object: Live) -> anyhow::Result<Report<'_>> {
    let mut report = Report::new(namespace, object, conditions::now())?;
    report.status.initialized = true;
    Ok(report)
}

/// Sends the fields that changed, if any did, and then the Events.
pub async fn write(mut report: Report<'_>) -> anyhow::Result<()> {
    gauges::publish_conditions(&report);
    if report.write().await? {
        for (severity, reason, note) in news(&report) {
            report.event(severity, reason, note).await;
        }
    }
    Ok(())
}

pub(super) fn set_valid(
    report: &mut Report,
    release_fault: Option<&Blocked>,
    unused: &[FieldError],
) {
    let release = match release_fault {
        None => Finding::as_expected(""),
        Some(lookup) if lookup.is_waiting() => Finding::unknown(lookup.to_string()),
        Some(fault) => fault.finding(INVALID_IMAGE),
    };
    report.set(Topic::ValidConfiguration, Finding::as_expected(""));
    report.set(Topic::ValidReleaseInfo, release);
    if let Some(finding) = Finding::of_settings(unused, &report.status.conditions) {
        report.set(ALL_APPLIED, finding);
    }
}

pub(super) fn set_invalid(report: &mut Report, invalid: &Blocked) {
    let refusal = invalid.finding(INVALID_CONFIGURATION);
    let (configuration, release) = match validity::is_about_release(invalid) {
        true => (Finding::as_expected(""), refusal),
        false => (refusal, Finding::unknown("the configuration is invalid")),
    };
    report.set(Topic::ValidConfiguration, configuration);
    report.set(Topic::ValidReleaseInfo, release);
}

/// What is wrong with a control plane that serves all the same, the weightiest first.
pub(super) fn concern<'a>(report: &'a Report) -> Option<&'a str> {
    let is = |name: &str, status| {
        let found = report.find(name).filter(|one| one.status == status);
        found.map(|condition| condition.message.as_str())
    };
    let fault = Topic::FAULTS
        .into_iter()
        .find_map(|topic| is(topic.name(), ConditionStatus::False));
    let lesser = [NodeHealth::CONDITION, MANIFESTS_APPLIED, ALL_APPLIED]
        .into_iter()
        .find_map(|name| is(name, ConditionStatus::False));
    fault
        .or(is(Topic::Degraded.name(), ConditionStatus::True))
        .or(lesser)
}

fn news<'a>(report: &'a Report) -> Vec<(Severity, &'a str, &'a str)> {
    let changed = Topic::FAULTS
        .into_iter()
        .filter_map(|topic| report.changed(topic));
    let faults = changed.filter(|new| new.status == ConditionStatus::False);
    let mut news: Vec<_> = faults
        .map(|new| (Severity::Warning, &*new.reason, &*new.message))
        .collect();
    let pause = report.changed(Topic::ReconciliationActive);
    if let Some(pause) = pause.filter(|new| new.reason != AS_EXPECTED) {
        let severity = match pause.status {
            ConditionStatus::True => Severity::Warning,
            _ => Severity::Normal,
        };
        news.push((severity, &pause.reason, &pause.message));
    }
    match (report.before().ready, report.complaint(Topic::Available)) {
        (false, None) if report.status.ready => news.push((
            Severity::Normal,
            "Available",
            "the control plane is available",
        )),
        (true, Some(cause)) if report.object.annotation(HIBERNATE) == Some("true") => {
            news.push((Severity::Normal, "Hibernating", cause))
        }
        (true, Some(cause)) => news.push((Severity::Warning, "Unavailable", cause)),
        _ => {}
    }
    news
}
