//! OpenShift's operator catalogs.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::field::is_default;

/// `spec.configuration.operatorhub`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct OperatorHub {
    /// Leaves out all that sources does not turn on.
    #[serde(skip_serializing_if = "is_default")]
    pub disable_all_default_sources: Option<bool>,
    /// Single catalogs.
    #[serde(skip_serializing_if = "is_default")]
    pub sources: Vec<HubSource>,
}

/// `spec.configuration.operatorhub.sources[]`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct HubSource {
    /// Which one.
    #[serde(skip_serializing_if = "is_default")]
    pub name: String,
    /// Leaves it out.
    #[serde(skip_serializing_if = "is_default")]
    pub disabled: Option<bool>,
}
