//! ControlPlaneComponent: the state of one workload of a control plane.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Condition;
use crate::schema::keyed_by_type;

#[derive(Deserialize, JsonSchema)]
pub struct Spec {}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct Status {
    /// The release version of the last complete rollout.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// The objects that the component consists of.
    pub resources: Vec<Resource>,
    /// Available and RolloutComplete.
    #[schemars(transform = keyed_by_type)]
    pub conditions: Vec<Condition>,
}

crate::has_conditions!(Status);

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub struct Resource {
    pub group: String,
    pub kind: String,
    pub name: String,
}
