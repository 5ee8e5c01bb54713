//! NodePool. Doc comments in this module become the descriptions in the CRD.

mod management;
mod platform;
mod user_data;

use std::collections::BTreeMap;

pub use management::*;
pub use platform::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use user_data::*;

use crate::control_plane::LocalReference;
use crate::field::is_default;
use crate::schema::{immutable, keyed_by_type};
use crate::workers::Taint;
use crate::{Condition, hypershift};

/// On a pool: the hash of the configuration, without the version, that all of its nodes have.
pub const CURRENT_CONFIG: &str = hypershift!("nodePoolCurrentConfig");
/// The same with the version. It ends the names of the token and the user data.
pub const CURRENT_CONFIG_VERSION: &str = hypershift!("nodePoolCurrentConfigVersion");
/// On a pool: the machine template from which all of its machines were made.
pub const CURRENT_TEMPLATE: &str = hypershift!("nodePoolPlatformMachineTemplate");

/// A set of like workers of a HostedCluster.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "!has(self.replicas) || !has(self.autoScaling)",
    "message": "set replicas or autoScaling, never both",
}]))]
pub struct Spec {
    /// The HostedCluster, which is in the same namespace.
    #[schemars(transform = immutable, length(min = 1, max = 253))]
    pub cluster_name: String,
    /// What the workers run.
    pub release: Release,
    pub platform: Platform,
    /// The workers' processor.
    #[serde(default)]
    #[schemars(transform = immutable, extend("x-default" = "amd64"))]
    pub arch: Arch,
    /// How many machines there are. Without this and autoScaling, there are none.
    #[serde(skip_serializing_if = "is_default")]
    pub replicas: Option<i32>,
    #[serde(skip_serializing_if = "is_default")]
    pub auto_scaling: Option<AutoScaling>,
    pub management: Management,
    /// ConfigMaps whose entry "config" holds MachineConfigs and the like. A change updates every node.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 10))]
    pub config: Vec<LocalReference>,
    /// ConfigMaps whose entry "tuning" holds Tuneds or a PerformanceProfile.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 10))]
    pub tuning_config: Vec<LocalReference>,
    /// Put on each Node. A change replaces no node.
    #[serde(default, skip_serializing_if = "is_default")]
    pub node_labels: BTreeMap<String, String>,
    /// Put on each Node. A change replaces no node.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 50))]
    pub taints: Vec<Taint>,
    /// How long a node may take to drain, such as 10m.
    #[serde(skip_serializing_if = "is_default")]
    pub node_drain_timeout: Option<String>,
    /// How long a node's volumes may take to detach.
    #[serde(skip_serializing_if = "is_default")]
    pub node_volume_detach_timeout: Option<String>,
    /// "true", or an RFC 3339 time until which no machine is made, replaced or repaired.
    #[serde(skip_serializing_if = "is_default")]
    pub paused_until: Option<String>,
}

impl Spec {
    /// From the whole object. Unlike [`crate::parse`], it is compiled once and not in each crate.
    pub fn of(object: &serde_json::Value) -> Result<Self, crate::FieldError> {
        crate::parse(object, "spec")
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct Release {
    /// REPOSITORY/kube-apiserver:vX.Y.Z, whose tag is the kubelet's version, or an OpenShift release.
    #[schemars(length(min = 1, max = 253))]
    pub image: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Arch {
    #[default]
    Amd64,
    Arm64,
    Ppc64le,
    S390x,
}

impl Arch {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Amd64 => "amd64",
            Self::Arm64 => "arm64",
            Self::Ppc64le => "ppc64le",
            Self::S390x => "s390x",
        }
    }
}

/// The range within which the cluster autoscaler sets the number of machines.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "self.max >= self.min",
    "message": "max must not be less than min",
}]))]
pub struct AutoScaling {
    /// The fewest machines.
    #[schemars(range(min = 1))]
    pub min: i32,
    /// The most machines.
    #[schemars(range(min = 1))]
    pub max: i32,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct Status {
    /// How many machines are available. Where you boot them yourself: how many Nodes are Ready.
    pub replicas: i32,
    /// The version that all nodes have reached.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub platform: Option<PlatformStatus>,
    #[schemars(transform = keyed_by_type)]
    pub conditions: Vec<Condition>,
}

crate::has_conditions!(Status);

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct PlatformStatus {
    pub kube_virt: KubeVirtStatus,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct KubeVirtStatus {
    /// The DataVolume that caches the boot image.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub cache_name: String,
}

/// While one of these conditions is False, no change of the spec is applied.
pub const VALIDITY: [&str; 3] = [
    "ValidReleaseImage",
    "ValidMachineConfig",
    "ValidTuningConfig",
];
