//! OpenShift's scheduler.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::control_plane::{LocalReference, Toggle};
use crate::field::is_default;
use crate::words::words;

/// `spec.configuration.scheduler`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Scheduler {
    /// For the pods of namespaces that have none.
    #[serde(skip_serializing_if = "is_default")]
    pub default_node_selector: String,
    /// It has no effect where the control plane is hosted.
    #[serde(skip_serializing_if = "is_default")]
    pub masters_schedulable: Option<bool>,
    /// A ConfigMap with a policy, which no scheduler reads any more.
    #[serde(skip_serializing_if = "is_default")]
    pub policy: Option<LocalReference>,
    /// LowNodeUtilization, HighNodeUtilization or NoScoring.
    #[serde(skip_serializing_if = "is_default")]
    pub profile: SchedulerProfile,
    /// Changes to that profile.
    #[serde(skip_serializing_if = "is_default")]
    pub profile_customizations: Option<ProfileCustomizations>,
}

words! {
    /// `spec.configuration.scheduler.profile`.
    SchedulerProfile {
        LowNodeUtilization = "LowNodeUtilization",
        HighNodeUtilization = "HighNodeUtilization",
        NoScoring = "NoScoring",
    }
}

/// `spec.configuration.scheduler.profileCustomizations`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ProfileCustomizations {
    /// Enabled or Disabled.
    #[serde(skip_serializing_if = "is_default")]
    pub dynamic_resource_allocation: Toggle,
}
