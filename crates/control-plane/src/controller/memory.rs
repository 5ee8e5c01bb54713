//! Containers that were killed for lack of memory. One that is back up would else leave no trace in the status.

use hostplane_engine::conditions::Finding;
use hostplane_engine::kinds;
use hostplane_engine::object::Fields;
use jiff::{SignedDuration, Timestamp};

use super::report::Report;
use crate::limits::MEMORY_LIMITS;

const TOLD_FOR: SignedDuration = SignedDuration::from_hours(1);

/// For the condition Degraded.
pub fn recent_kill(report: &Report) -> Option<Finding> {
    let pods = report
        .namespace
        .mentioning(kinds::POD, "OOMKilled")
        .into_iter();
    pods.filter_map(|name| report.namespace.get(&kinds::POD.named(name))).find_map(|pod| {
        pod["status"]["containerStatuses"].items().iter().find_map(|container| {
            let ended = container["state"].get("terminated").unwrap_or(&container["lastState"]["terminated"]);
            let time = ended["finishedAt"].text().parse::<Timestamp>().ok()?;
            (ended["reason"] == "OOMKilled" && report.now.duration_since(time) < TOLD_FOR).then(|| {
                let (name, pod) = (container["name"].text(), pod.name());
                let message = format!(
                    "container {name} of pod {pod} was killed for lack of memory at {time}; the annotation {MEMORY_LIMITS} sets its limit"
                );
                Finding::new(true, "OutOfMemory", message)
            })
        })
    })
}
