//! A pool's machines on IBM Power Virtual Server.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::control_plane::PowerVsResource;
use crate::field::is_default;
use crate::quantity::Amount;
use crate::words::words;

/// `spec.platform.powervs`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct PowerVsMachine {
    /// What the machines boot. For OpenShift the default is the release's.
    #[serde(skip_serializing_if = "is_default")]
    pub image: Option<PowerVsResource>,
    /// delete or retain: what becomes of an imported image.
    #[serde(skip_serializing_if = "is_default")]
    pub image_delete_policy: ImageDeletePolicy,
    /// Each machine's memory.
    #[serde(rename = "memoryGiB", skip_serializing_if = "is_default")]
    pub memory_gib: Option<i64>,
    /// shared, capped or dedicated.
    #[serde(skip_serializing_if = "is_default")]
    pub processor_type: ProcessorType,
    /// How many, such as 0.5.
    #[serde(skip_serializing_if = "is_default")]
    pub processors: Option<Amount>,
    /// tier1 or tier3.
    #[serde(skip_serializing_if = "is_default")]
    pub storage_type: String,
    /// Such as s922.
    #[serde(skip_serializing_if = "is_default")]
    pub system_type: String,
}

words! {
    /// `spec.platform.powervs.imageDeletePolicy`.
    ImageDeletePolicy {
        Delete = "delete",
        Retain = "retain",
    }
}

words! {
    /// `spec.platform.powervs.processorType`.
    ProcessorType {
        Shared = "shared",
        Capped = "capped",
        Dedicated = "dedicated",
    }
}
