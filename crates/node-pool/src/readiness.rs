//! `Reconciling` and `Stalled`. A pool's `Ready` is HyperShift's, and stays True during a rollout
//! and under a spec that is refused, so tools that wait for a change need these two.

use hostplane_api::ConditionStatus::{False, True};
use hostplane_engine::conditions::Finding;
use hostplane_engine::readiness::{RECONCILING, STALLED};

use crate::report::{PoolReport, WAITING, condition};

/// Call this after the other conditions. Each of the two is there only while it is True.
pub fn report(report: &mut PoolReport, is_invalid: bool) {
    let first = |names: &[&str], status| Finding::first(&report.status.conditions, names, status);
    let rollout = || {
        let updates = [
            condition::UPDATING_VERSION,
            condition::UPDATING_CONFIG,
            condition::UPDATING_TEMPLATE,
        ];
        let message = first(&updates, True).map(|update| update.message);
        let message = message.unwrap_or_else(|| "waiting for the machines".into());
        Finding::new(true, WAITING, message)
    };
    let obstacle = first(&[condition::SUCCEEDED, condition::ACTIVE], False)
        .or_else(|| report.awaits_machines.then(rollout))
        .map(|finding| finding.with(true));
    report.set_or_remove(STALLED, obstacle.clone().filter(|_| is_invalid));
    report.set_or_remove(RECONCILING, obstacle.filter(|_| !is_invalid));
    report.observe_generation();
}
