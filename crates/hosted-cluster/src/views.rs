//! The fields that count even while a spec is invalid, and those that are passed on as they are.

use hostplane_api::control_plane::Endpoint;
use hostplane_api::hosted_cluster::{SCOPE, UpdateState, VersionStatus};
use hostplane_engine::Live;
use serde::{Deserialize, Serialize};

/// The spec of any kind.
#[derive(Default, Deserialize)]
#[serde(default)]
struct WithSpec<T: Default> {
    spec: T,
}

/// The status of any kind.
#[derive(Default, Deserialize)]
#[serde(default)]
struct WithStatus<T: Default> {
    status: T,
}

pub fn spec<T: hostplane_api::views::View>(object: &Live) -> T {
    object.view::<WithSpec<T>>().spec
}

pub fn status<T: hostplane_api::views::View>(object: &Live) -> T {
    object.view::<WithStatus<T>>().status
}

/// Names the operator that takes the object. It is empty without the annotation.
pub fn scope(object: &Live) -> &str {
    object.annotation(SCOPE).unwrap_or_default()
}

/// The same in the specs of a HostedCluster and of its control plane.
#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PausedUntil {
    pub paused_until: Option<String>,
}

/// What earlier passes have put into a HostedCluster's status.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Reported {
    pub control_plane_endpoint: Endpoint,
    pub ignition_endpoint: String,
    pub version: VersionStatus,
}

impl Reported {
    /// Whether any version has ever been rolled out.
    pub fn has_served(&self) -> bool {
        let mut history = self.version.history.iter();
        history.any(|update| update.state == UpdateState::Completed)
    }
}
