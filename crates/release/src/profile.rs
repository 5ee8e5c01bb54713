use crate::{Release, ReleaseError};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Profile {
    Kubernetes,
    OpenShift,
}

impl Profile {
    /// An image that cannot be read counts as Kubernetes, whose check then names the fault.
    pub fn of(release_image: &str) -> Self {
        if release_image.parse::<Release>() == Err(ReleaseError::Unknown) {
            Self::OpenShift
        } else {
            Self::Kubernetes
        }
    }
}
