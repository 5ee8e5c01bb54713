//! Parts of the spec exactly as the user wrote them.
//!
//! The typed spec cannot tell an empty value from an absent one, and drops fields that it does not
//! know. What is copied into a file or hashed must keep both, or a pod or a machine is replaced.

use hostplane_api::views;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Config;

impl Config<'_> {
    pub fn written(&self) -> Spec {
        self.object.view::<ControlPlane<Spec>>().spec
    }

    pub fn written_spec(&self) -> Value {
        self.object.view::<ControlPlane<Value>>().spec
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
#[serde(default, rename_all = "camelCase")]
pub struct Configuration {
    pub feature_gate: Value,
    pub image: Value,
    pub network: Network,
    pub oauth: OAuth,
    pub proxy: Value,
    pub scheduler: Scheduler,
}

impl Configuration {
    pub fn registries(&self) -> Registries {
        views::read(&self.image)
    }
}

/// The lists of `image` that go into the API servers' files.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Registries {
    pub allowed_registries_for_import: Value,
    pub external_registry_hostnames: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Scheduler {
    pub default_node_selector: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct OAuth {
    pub identity_providers: Vec<IdentityProvider>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct IdentityProvider {
    pub github: OptionalTexts,
    pub google: OptionalTexts,
    pub keystone: OptionalTexts,
    pub ldap: OptionalTexts,
    pub request_header: OptionalTexts,
}

/// Each type of identity provider has one or two of these.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct OptionalTexts {
    pub hostname: Option<String>,
    pub hosted_domain: Option<String>,
    pub domain_name: Option<String>,
    #[serde(rename = "bindDN")]
    pub bind_dn: Option<String>,
    #[serde(rename = "loginURL")]
    pub login_url: Option<String>,
    #[serde(rename = "challengeURL")]
    pub challenge_url: Option<String>,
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
