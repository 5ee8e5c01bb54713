//! Parts of the spec exactly as the user wrote them.
//!
//! The typed spec cannot tell an empty value from an absent one, and drops fields that it does not
//! know. What is copied into a file or hashed must keep both, or a pod or a machine is replaced.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Config;

impl Config<'_> {
    pub fn written(&self) -> Spec {
        self.object.view::<ControlPlane<Spec>>().spec
    }

    /// All of `spec.configuration`. Null if it is not set.
    pub fn written_configuration(&self) -> Value {
        self.object
            .view::<ControlPlane<WholeConfiguration>>()
            .spec
            .configuration
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ControlPlane<S> {
    spec: S,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WholeConfiguration {
    configuration: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Spec {
    pub configuration: Configuration,
    pub platform: Platform,
}

/// A block that is not set is null.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Configuration {
    pub image: Value,
    pub network: Network,
    pub proxy: Value,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Network {
    #[serde(rename = "externalIP")]
    external_ip: Value,
    service_node_port_range: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Platform {
    pub aws: Aws,
    pub azure: Azure,
    pub powervs: PowerVs,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Aws {
    pub region: Option<String>,
    pub resource_tags: Vec<Tag>,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Tag {
    pub key: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Azure {
    pub cloud: Option<String>,
    pub resource_group: Option<String>,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PowerVs {
    region: Option<String>,
    zone: Option<String>,
    #[serde(rename = "cisInstanceCRN")]
    cis_instance_crn: Option<String>,
    resource_group: Option<String>,
}
