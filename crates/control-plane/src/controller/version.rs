//! The history of versions in the status.

use hostplane_api::control_plane::{Release, UpdateState, VersionUpdate};

use super::report::Report;

const MAX_HISTORY: usize = 100;

pub fn advance(report: &mut Report, release: &Release, is_rolled_out: bool) {
    let Release { version, image } = release.clone();
    let versions = report.status.control_plane_version.get_or_insert_default();
    versions.desired = release.clone();
    versions.observed_generation = report.object.generation().unwrap_or_default();

    let history = &mut versions.history;
    if history.first().is_none_or(|newest| newest.image != image) {
        // An update that was overtaken stays Partial, and ends here.
        history
            .first_mut()
            .map(|newest| newest.completion_time.get_or_insert(report.now));
        let state = UpdateState::Partial;
        history.insert(
            0,
            VersionUpdate {
                state,
                version,
                image,
                started_time: report.now,
                completion_time: None,
            },
        );
        history.truncate(MAX_HISTORY);
    }
    if let Some(newest) = history.first_mut().filter(|_| is_rolled_out) {
        newest.state = UpdateState::Completed;
        newest.completion_time.get_or_insert(report.now);
    }
}
