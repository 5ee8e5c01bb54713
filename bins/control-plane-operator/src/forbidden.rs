//! A release of OpenShift under a Role that allows only plain Kubernetes.

use std::time::Duration;

use hostplane_api::FieldError;
use hostplane_api::views::ControlPlane;
use hostplane_control_plane::controller::report::Report;
use hostplane_control_plane::{Plan, Profile, Settings, validity};
use hostplane_engine::{Blocked, ComponentName, Namespace, kinds};
use hostplane_release::ReleaseError;
use hostplane_runtime::describe;
use tokio::time::sleep;

const RETRY: Duration = Duration::from_secs(2);
const RECHECK: Duration = Duration::from_secs(30);

/// Stands in for OpenShift's profile, whose watches would never start, and says why in the status.
pub struct Forbidden(pub Settings);

impl Profile for Forbidden {
    type Context = ();

    fn settings(&self) -> &Settings {
        &self.0
    }

    fn components(&self) -> Vec<ComponentName> {
        Vec::new()
    }

    /// A mistyped image of Kubernetes ends here too, so the message names both ways out.
    async fn plan(&self, report: &mut Report<'_>, _is_paused: bool) -> Result<Plan<()>, Blocked> {
        let object: ControlPlane = report.object.view();
        let field = match object.spec.control_plane_release_image.is_empty() {
            true => "spec.releaseImage",
            false => "spec.controlPlaneReleaseImage",
        };
        let problem = format!(
            "{:?}: {}; for a release of OpenShift, the operator's Role must allow it to list Jobs",
            object.release_image(),
            ReleaseError::Unknown
        );
        Err(validity::invalid_image(FieldError::new(field, problem)))
    }
}

/// Asks until the API server answers.
pub async fn has_rights(namespace: Namespace<'_>) -> bool {
    loop {
        match namespace.may_list(kinds::JOB).await {
            Ok(may) => return may,
            Err(error) => {
                tracing::warn!(error = describe(&error), "cannot list Jobs; trying again")
            }
        }
        sleep(RETRY).await;
    }
}

pub async fn until_granted(namespace: Namespace<'_>) {
    while !has_rights(namespace).await {
        sleep(RECHECK).await;
    }
}
