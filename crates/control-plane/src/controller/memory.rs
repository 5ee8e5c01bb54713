//! Containers that were killed for lack of memory. One that is back up would else leave no trace in the status.

use hostplane_api::views::Pod;
use hostplane_engine::conditions::Finding;
use hostplane_engine::kinds;
use jiff::SignedDuration;

use super::report::Report;
use crate::limits::MEMORY_LIMITS;

const TOLD_FOR: SignedDuration = SignedDuration::from_hours(1);

/// For the condition Degraded.
pub fn recent_kill(report: &Report) -> Option<Finding> {
    let names = report
        .namespace
        .mentioning(kinds::POD, "OOMKilled")
        .into_iter();
    let mut pods = names.filter_map(|name| report.namespace.get::<Pod>(&kinds::POD.named(name)));
    pods.find_map(|pod| {
        let (name, time) = pod.status.container_statuses.iter().find_map(|container| {
            let end = container.last_end().filter(|end| end.is_out_of_memory())?;
            let time = end.finished_at.filter(|time| report.now.duration_since(*time) < TOLD_FOR)?;
            Some((&container.name, time))
        })?;
        let message = format!(
            "container {name} of pod {} was killed for lack of memory at {time}; the annotation {MEMORY_LIMITS} sets its limit",
            pod.name()
        );
        Some(Finding::new(true, "OutOfMemory", message))
    })
}
