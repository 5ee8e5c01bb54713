use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::field::is_default;
use crate::schema::{immutable, int_or_string};

/// How nodes are updated and repaired.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "!has(self.inPlace) || self.upgradeType == 'InPlace'",
    "message": "inPlace needs upgradeType InPlace",
}]))]
pub struct Management {
    /// Replace makes new machines, and InPlace updates those that there are.
    #[schemars(transform = immutable)]
    pub upgrade_type: UpgradeType,
    /// For the upgradeType Replace.
    #[schemars(extend("x-default" = {
        "strategy": "RollingUpdate",
        "rollingUpdate": { "maxSurge": 1, "maxUnavailable": 0 },
    }))]
    #[serde(skip_serializing_if = "is_default")]
    pub replace: Option<Replace>,
    /// For the upgradeType InPlace.
    #[serde(skip_serializing_if = "is_default")]
    pub in_place: Option<InPlace>,
    /// Replaces a machine whose Node stays unready.
    #[serde(default)]
    #[schemars(extend("x-default" = false))]
    pub auto_repair: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum UpgradeType {
    Replace,
    InPlace,
}

impl UpgradeType {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Replace => "Replace",
            Self::InPlace => "InPlace",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "!has(self.rollingUpdate) || (has(self.strategy) && self.strategy == 'RollingUpdate')",
    "message": "rollingUpdate needs strategy RollingUpdate",
}]))]
pub struct Replace {
    /// With OnDelete, a machine is replaced only when somebody deletes it.
    #[serde(skip_serializing_if = "is_default")]
    pub strategy: Option<Strategy>,
    /// For the strategy RollingUpdate.
    #[serde(skip_serializing_if = "is_default")]
    pub rolling_update: Option<RollingUpdate>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum Strategy {
    RollingUpdate,
    OnDelete,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct RollingUpdate {
    /// How many machines there may be beyond the wanted number: a count or a percentage.
    #[schemars(schema_with = "int_or_string")]
    #[serde(skip_serializing_if = "is_default")]
    pub max_surge: Option<IntOrString>,
    /// How many of the wanted number may be unavailable: a count or a percentage.
    #[schemars(schema_with = "int_or_string")]
    #[serde(skip_serializing_if = "is_default")]
    pub max_unavailable: Option<IntOrString>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct InPlace {
    /// How many nodes are updated at once: a count or a percentage, and at least one.
    #[schemars(schema_with = "int_or_string")]
    #[serde(skip_serializing_if = "is_default")]
    pub max_unavailable: Option<IntOrString>,
}
