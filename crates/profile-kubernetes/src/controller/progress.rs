//! The conditions that commands wait for.

use hostplane_api::join::ROTATE_JOIN;
use hostplane_api::upkeep::{PINNED_IMAGE, ROLLOUT_COMPLETE, ROTATE_ADMIN, ROTATE_CERTIFICATES};
use hostplane_control_plane::controller::report::Report;
use hostplane_engine::conditions::Finding;

use super::servers;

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
