//! `status.version` of a HostedCluster.

use hostplane_api::hosted_cluster::{UpdateState, VersionStatus};
use hostplane_api::{AS_EXPECTED, views};
use hostplane_engine::conditions::Finding;
use hostplane_engine::to_json;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// It is read from a control plane's version, and written with every field that OpenShift's has.
#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct ClusterVersion {
    desired: Value,
    history: Vec<Update>,
    observed_generation: u64,
    #[serde(skip_deserializing)]
    available_updates: Vec<Value>,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct Update {
    state: Option<String>,
    version: Option<String>,
    image: Option<String>,
    started_time: Option<String>,
    completion_time: Option<String>,
    #[serde(skip_deserializing)]
    verified: bool,
}

/// For a cluster that has no version but its control plane's.
pub fn of_cluster(of_control_plane: &Value) -> Option<Value> {
    views::read::<Option<ClusterVersion>>(of_control_plane)
        .as_ref()
        .map(to_json)
}

/// The condition Progressing.
pub fn progress(version: &Value) -> Finding {
    match views::read::<VersionStatus>(version).history.first() {
        Some(newest) if newest.state == UpdateState::Completed => {
            Finding::new(false, AS_EXPECTED, "")
        }
        Some(newest) => Finding::new(
            true,
            "Progressing",
            format!("rolling out {}", newest.version),
        ),
        None => Finding::new(true, "Progressing", "no version has been rolled out yet"),
    }
}
