//! Whether a cluster is plain Kubernetes or OpenShift.

use hostplane_api::FieldError;
use hostplane_api::hosted_cluster::Spec;
use hostplane_api::views::ControlPlaneSpec;
use hostplane_control_plane::validity::invalid_image;
use hostplane_engine::{Blocked, Live};
use hostplane_release::{Profile, Release, ReleaseError};

use crate::views;

pub fn of_control_plane(control_plane: &Live) -> Profile {
    Profile::of(&views::spec::<ControlPlaneSpec>(control_plane).release_image)
}

/// A mistyped image must not hand a running cluster to the other profile's operator.
pub fn of_cluster(spec: &Spec, running: Option<&Live>) -> Result<Profile, Blocked> {
    let profile = running.map_or(Profile::of(&spec.release.image), of_control_plane);
    let images = [
        ("release", Some(&spec.release)),
        ("controlPlaneRelease", spec.control_plane_release.as_ref()),
    ];
    for (field, image) in images
        .into_iter()
        .filter_map(|(field, release)| Some((field, &release?.image)))
    {
        let refused = |problem: String| {
            invalid_image(FieldError::new(
                format!("spec.{field}.image"),
                format!("{image:?}: {problem}"),
            ))
        };
        match image.parse::<Release>() {
            Err(error) if error != ReleaseError::Unknown => return Err(refused(error.to_string())),
            _ if Profile::of(image) == profile => {}
            Err(error) => {
                return Err(refused(format!(
                    "the cluster runs Kubernetes, and this is an {error}"
                )));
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
