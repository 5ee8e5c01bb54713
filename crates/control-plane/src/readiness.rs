//! Whether a cluster is what its spec asks for. A HostedCluster has a copy of its control plane's
//! conditions, so one rule serves both.

use hostplane_api::Condition;
use hostplane_api::ConditionStatus::{False, True, Unknown};
use hostplane_api::hosted_cluster::VALIDITY;
use hostplane_api::upkeep::{HIBERNATED, ROLLOUT_COMPLETE};
use hostplane_engine::conditions::Finding;
use hostplane_engine::readiness::Readiness;

const AVAILABLE: &str = "Available";

/// A cluster that merely lacks a replica or a worker is ready, and so is one that sleeps as it was asked to.
pub fn of(conditions: &[Condition]) -> Readiness {
    let first = |names: &[&str], status| Finding::first(conditions, names, status);
    if let Some(invalid) = first(&VALIDITY, False) {
        return Readiness::Stalled(invalid);
    }
    let held_up = first(&["ReconciliationActive", "ReconciliationSucceeded"], False);
    if let Some(asleep) = first(&[HIBERNATED], True).filter(|_| held_up.is_none()) {
        return Readiness::Ready(asleep);
    }
    held_up
        .or_else(|| first(&[AVAILABLE, ROLLOUT_COMPLETE], False))
        .or_else(|| first(&[AVAILABLE], Unknown))
        .or_else(|| first(&["Progressing"], True))
        .map_or(
            Readiness::Ready(Finding::as_expected("")),
            Readiness::Pending,
        )
}

#[cfg(test)]
mod tests {
    use hostplane_engine::conditions::{now, set};

    use super::*;

    /// Each condition's reason is its own name.
    fn verdict(findings: &[(&'static str, bool)]) -> String {
        let mut list = Vec::new();
        for &(name, holds) in findings {
            set(&mut list, name, Finding::new(holds, name, ""), None, now());
        }
        match of(&list) {
            Readiness::Ready(finding) => format!("ready {}", finding.reason),
            Readiness::Pending(finding) => format!("pending {}", finding.reason),
            Readiness::Stalled(finding) => format!("stalled {}", finding.reason),
        }
    }

    #[test]
    fn a_cluster_is_ready_once_it_is_what_its_spec_asks_for() {
        let (up, down, asleep) = ((AVAILABLE, true), (AVAILABLE, false), (HIBERNATED, true));
        for (findings, expected) in [
            ([up, ("Degraded", true)], "ready AsExpected"),
            ([up, ("UpToDate", false)], "ready AsExpected"),
            ([down, asleep], "ready Hibernated"),
            ([down, (HIBERNATED, false)], "pending Available"),
            ([up, (ROLLOUT_COMPLETE, false)], "pending RolloutComplete"),
            ([up, ("Progressing", true)], "pending Progressing"),
            (
                [asleep, ("ReconciliationActive", false)],
                "pending ReconciliationActive",
            ),
            (
                [up, ("ValidReleaseInfo", false)],
                "stalled ValidReleaseInfo",
            ),
        ] {
            assert_eq!(verdict(&findings), expected);
        }
    }
}
