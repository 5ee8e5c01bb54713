use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::schema::immutable;

/// The infrastructure on which the workers run.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Platform {
    #[serde(rename = "type")]
    #[schemars(transform = immutable)]
    pub kind: PlatformKind,
    pub aws: Option<Cloud>,
    pub gcp: Option<Cloud>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum PlatformKind {
    #[serde(rename = "AWS")]
    Aws,
    Azure,
    #[serde(rename = "IBMCloud")]
    IbmCloud,
    KubeVirt,
    Agent,
    #[serde(rename = "PowerVS")]
    PowerVs,
    OpenStack,
    #[serde(rename = "GCP")]
    Gcp,
    None,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Cloud {
    pub endpoint_access: Option<EndpointAccess>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
pub enum EndpointAccess {
    Public,
    PublicAndPrivate,
    Private,
}
