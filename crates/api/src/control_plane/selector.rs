//! Choosing objects by their labels.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::field::is_default;

/// `spec.configuration.ingress.requiredHSTSPolicies[].namespaceSelector`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct LabelSelector {
    /// Labels that must all be there.
    #[serde(skip_serializing_if = "is_default")]
    pub match_labels: BTreeMap<String, String>,
    /// Rules that must all hold.
    #[serde(skip_serializing_if = "is_default")]
    pub match_expressions: Vec<LabelRequirement>,
}

/// `spec.configuration.ingress.requiredHSTSPolicies[].namespaceSelector.matchExpressions[]`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct LabelRequirement {
    /// The label.
    #[serde(skip_serializing_if = "is_default")]
    pub key: String,
    /// In, NotIn, Exists or DoesNotExist.
    #[serde(skip_serializing_if = "is_default")]
    pub operator: String,
    /// For In and NotIn.
    #[serde(skip_serializing_if = "is_default")]
    pub values: Vec<String>,
}
