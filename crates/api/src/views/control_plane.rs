//! HostedControlPlanes, for the few fields that count even while the spec is invalid.

use serde::Deserialize;

use crate::control_plane::{Endpoint, Release};

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ControlPlane {
    pub spec: ControlPlaneSpec,
    pub status: ControlPlaneStatus,
}

impl ControlPlane {
    /// That of the control plane's own pods.
    pub fn release_image(&self) -> &str {
        match self.spec.control_plane_release_image.as_str() {
            "" => &self.spec.release_image,
            image => image,
        }
    }

    pub fn has_unmanaged_etcd(&self) -> bool {
        self.spec.etcd.management_type == "Unmanaged"
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ControlPlaneSpec {
    pub release_image: String,
    pub control_plane_release_image: String,
    etcd: Etcd,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Etcd {
    management_type: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ControlPlaneStatus {
    pub ready: bool,
    pub version: Option<String>,
    pub control_plane_endpoint: Option<Endpoint>,
    pub control_plane_version: Option<DesiredVersion>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct DesiredVersion {
    pub desired: Release,
}

/// A ControlPlaneComponent.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Component {
    pub status: crate::component::Status,
}
