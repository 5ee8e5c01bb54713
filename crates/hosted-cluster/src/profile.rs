use hostplane_api::hosted_cluster::Spec;
use hostplane_reconcile::object::Fields;
use hostplane_release::{Release, ReleaseError};
use serde_json::Value;

use crate::refusal::Refusal;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Profile {
    Kubernetes,
    OpenShift,
}

impl Profile {
    fn of_image(image: &str) -> Self {
        match image.parse::<Release>() {
            Err(ReleaseError::Unknown) => Self::OpenShift,
            _ => Self::Kubernetes,
        }
    }

    pub fn of_control_plane(control_plane: &Value) -> Self {
        Self::of_image(control_plane["spec"]["releaseImage"].text())
    }

    /// A mistyped image must not hand a running cluster to the other profile's operator.
    pub fn of(spec: &Spec, running: Option<&Value>) -> Result<Self, Refusal> {
        let profile = running.map_or(Self::of_image(&spec.release.image), Self::of_control_plane);
        let images =
            [("release", Some(&spec.release)), ("controlPlaneRelease", spec.control_plane_release.as_ref())];
        for (field, image) in images.into_iter().filter_map(|(field, release)| Some((field, &release?.image)))
        {
            let refused =
                |problem: String| Refusal::Release(format!("spec.{field}.image: {image:?}: {problem}"));
            match image.parse::<Release>() {
                Err(error) if error != ReleaseError::Unknown => return Err(refused(error.to_string())),
                _ if Self::of_image(image) == profile => {}
                Err(error) => {
                    return Err(refused(format!("the cluster runs Kubernetes, and this is an {error}")));
                }
                Ok(_) => {
                    return Err(refused(
                        "the cluster runs OpenShift, and cannot move to plain Kubernetes".into(),
                    ));
                }
            }
        }
        Ok(profile)
    }
}
