//! How workers reach registries and other networks.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::control_plane::LocalReference;
use crate::field::is_default;
use crate::schema::bare;

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct ImageContentSource {
    /// A registry, or a repository in one.
    #[serde(skip_serializing_if = "is_default")]
    pub source: String,
    /// Where the same images are. They are tried in order, and the source last.
    #[serde(skip_serializing_if = "is_default")]
    pub mirrors: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ImageConfiguration {
    /// A ConfigMap with the authority of each registry, in an entry named HOST or HOST..PORT.
    #[serde(rename = "additionalTrustedCA", skip_serializing_if = "is_default")]
    pub additional_trusted_ca: LocalReference,
    /// How workers treat each registry.
    #[serde(skip_serializing_if = "is_default")]
    pub registry_sources: RegistrySources,
    /// OpenShift: where users may import image streams from.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(transform = bare)]
    pub allowed_registries_for_import: Vec<ImportRegistry>,
    /// OpenShift: the public names of its own registry.
    #[serde(skip_serializing_if = "is_default")]
    pub external_registry_hostnames: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct RegistrySources {
    /// Workers pull from no others.
    #[serde(skip_serializing_if = "is_default")]
    pub allowed_registries: Vec<String>,
    /// Workers do not pull from these, but may from their mirrors.
    #[serde(skip_serializing_if = "is_default")]
    pub blocked_registries: Vec<String>,
    /// Their certificates are not checked, and they may speak plain HTTP.
    #[serde(skip_serializing_if = "is_default")]
    pub insecure_registries: Vec<String>,
    /// OpenShift: where an image without a registry is looked for.
    #[serde(skip_serializing_if = "is_default")]
    pub container_runtime_search_registries: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ProxyConfiguration {
    /// The URL of the proxy for HTTP.
    #[serde(skip_serializing_if = "is_default")]
    pub http_proxy: String,
    /// The URL of the proxy for HTTPS.
    #[serde(skip_serializing_if = "is_default")]
    pub https_proxy: String,
    /// Hosts, domains and ranges that are reached directly, with commas between them.
    #[serde(skip_serializing_if = "is_default")]
    pub no_proxy: String,
    /// A ConfigMap whose entry "ca-bundle.crt" holds the proxy's authorities.
    #[serde(rename = "trustedCA", skip_serializing_if = "is_default")]
    pub trusted_ca: LocalReference,
    /// OpenShift: URLs by which it checks the proxy.
    #[serde(skip_serializing_if = "is_default")]
    pub readiness_endpoints: Vec<String>,
}

/// `spec.configuration.image.allowedRegistriesForImport[]`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ImportRegistry {
    /// The registry.
    #[serde(skip_serializing_if = "is_default")]
    pub domain_name: String,
    /// Its certificate is not checked.
    #[serde(skip_serializing_if = "is_default")]
    pub insecure: Option<bool>,
}
