//! What objects of every kind have.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::ConditionStatus;

/// Labels or annotations.
pub type Labels = BTreeMap<String, String>;

/// Of an object within another, such as a pod's template.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub name: String,
    pub labels: Labels,
    pub annotations: Labels,
}

impl Metadata {
    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations.get(key).map(String::as_str)
    }
}

/// An entry of `metadata.ownerReferences`. It has every field, so it can be written back.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Owner {
    pub api_version: String,
    pub kind: String,
    pub name: String,
    pub uid: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub controller: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub block_owner_deletion: Option<bool>,
}

/// A condition of any writer. Unlike [`crate::Condition`], it may lack any of its fields.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AnyCondition {
    #[serde(rename = "type")]
    pub name: String,
    #[serde(with = "AnyStatus")]
    pub status: ConditionStatus,
    pub reason: String,
    pub message: String,
    #[serde(deserialize_with = "super::time")]
    pub last_transition_time: Option<Timestamp>,
    pub observed_generation: Option<i64>,
}

#[derive(Deserialize)]
#[serde(remote = "ConditionStatus")]
enum AnyStatus {
    True,
    False,
    #[serde(other)]
    Unknown,
}

impl AnyCondition {
    pub fn is_true(&self) -> bool {
        self.status == ConditionStatus::True
    }

    /// Unknown is neither true nor false.
    pub fn is_false(&self) -> bool {
        self.status == ConditionStatus::False
    }
}
