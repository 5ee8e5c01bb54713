//! The conditions that commands wait for.

use hostplane_api::join::ROTATE_JOIN;
use hostplane_api::upkeep::{
    HIBERNATE, HIBERNATED, PINNED_IMAGE, ROLLOUT_COMPLETE, ROTATE_ADMIN, ROTATE_CERTIFICATES,
};
use hostplane_api::{AS_EXPECTED, ConditionStatus};
use hostplane_control_plane::controller::pods;
use hostplane_control_plane::controller::report::{Report, Topic};
use hostplane_engine::conditions::Finding;

use super::servers;
use crate::components::{WORKLOADS, api_server, kind_of};

/// `unfinished` is what the first workload that is not rolled out says.
pub fn report_rollout(report: &mut Report, unfinished: Option<String>) {
    let ending = || servers::former_api_server(report.namespace);
    let finding = match unfinished.or_else(|| Some(format!("pod {} is ending", ending()?.name()))) {
        Some(why) => Finding::new(false, "WaitingForRolloutComplete", why),
        None => {
            let met = [PINNED_IMAGE, ROTATE_ADMIN, ROTATE_CERTIFICATES, ROTATE_JOIN]
                .into_iter()
                .filter_map(|key| Some(format!("{key}={}", report.object.annotation(key)?)));
            Finding::as_expected(met.collect::<Vec<_>>().join(" "))
        }
    };
    report.set(ROLLOUT_COMPLETE, finding);
}

/// Call this after the other conditions: workloads without replicas call themselves available.
pub fn report_hibernation(report: &mut Report, is_applied: bool) {
    let before = report
        .status
        .conditions
        .iter()
        .find(|condition| condition.name == HIBERNATED);
    let was_awake = before.is_none_or(|before| before.reason == AS_EXPECTED);
    let is_asked = report.object.annotation(HIBERNATE) == Some("true");
    // A pause or an invalid spec leaves a cluster as it is.
    if was_awake && !(is_asked && is_applied) {
        return;
    }
    let running = WORKLOADS
        .into_iter()
        .filter(|name| pods::runs(report.namespace, kind_of(*name), *name));
    let running: Vec<_> = running.map(|name| name.0).collect();

    let finding = match &running[..] {
        [] => Finding::new(
            true,
            "Hibernated",
            "the cluster is hibernated; `hostplane wake` starts it",
        ),
        _ if is_asked => Finding::new(
            false,
            "Hibernating",
            format!("waiting for {} to stop", running.join(", ")),
        ),
        _ if !servers::has_ready_api_server(report.namespace) => {
            Finding::new(false, "Waking", format!("waiting for {}", api_server::NAME))
        }
        _ => return report.set(HIBERNATED, Finding::new(false, AS_EXPECTED, "")),
    };
    report.set(HIBERNATED, finding.clone());
    report.status.ready = false;
    // While it wakes, what else keeps it from serving is the better news.
    let is_waking = !is_asked && !running.is_empty();
    let of_etcd = (!is_waking).then_some(Topic::EtcdAvailable);
    for topic in [Topic::Available, Topic::KubeApiServerAvailable]
        .into_iter()
        .chain(of_etcd)
    {
        if !is_waking || report.complaint(topic).is_none() {
            report.set(
                topic,
                Finding {
                    status: ConditionStatus::False,
                    ..finding.clone()
                },
            );
        }
    }
}
