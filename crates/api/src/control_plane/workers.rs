//! How workers reach registries and other networks.

use schemars::JsonSchema;
use serde::Deserialize;

use super::LocalReference;

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ImageContentSource {
    pub source: String,
    pub mirrors: Vec<String>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ImageConfiguration {
    /// A ConfigMap with the authority of each registry, in an entry named HOST or HOST..PORT.
    #[serde(rename = "additionalTrustedCA")]
    pub additional_trusted_ca: LocalReference,
    pub registry_sources: RegistrySources,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct RegistrySources {
    /// Workers pull from no others.
    pub allowed_registries: Vec<String>,
    /// Workers do not pull from these, but may from their mirrors.
    pub blocked_registries: Vec<String>,
    /// Their certificates are not checked, and they may speak plain HTTP.
    pub insecure_registries: Vec<String>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ProxyConfiguration {
    /// The URL of the proxy for HTTP.
    pub http_proxy: String,
    /// The URL of the proxy for HTTPS.
    pub https_proxy: String,
    /// Hosts, domains and ranges that are reached directly, with commas between them.
    pub no_proxy: String,
    /// A ConfigMap whose entry "ca-bundle.crt" holds the proxy's authorities.
    #[serde(rename = "trustedCA")]
    pub trusted_ca: LocalReference,
}
