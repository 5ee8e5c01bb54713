//! The versions and ciphers of TLS that servers accept.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::control_plane::Empty;
use crate::field::is_default;
use crate::words::words;

/// `spec.configuration.apiServer.tlsSecurityProfile`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct TlsSecurityProfile {
    /// Old, Intermediate, Modern or Custom. Modern is TLS 1.3 alone.
    #[serde(rename = "type", skip_serializing_if = "is_default")]
    pub kind: TlsProfileType,
    /// Empty, for the type Old.
    #[serde(skip_serializing_if = "is_default")]
    pub old: Option<Empty>,
    /// Empty, for the type Intermediate.
    #[serde(skip_serializing_if = "is_default")]
    pub intermediate: Option<Empty>,
    /// Empty, for the type Modern.
    #[serde(skip_serializing_if = "is_default")]
    pub modern: Option<Empty>,
    /// For the type Custom.
    #[serde(skip_serializing_if = "is_default")]
    pub custom: Option<CustomTlsProfile>,
}

words! {
    /// `spec.configuration.apiServer.tlsSecurityProfile.type`.
    TlsProfileType {
        Old = "Old",
        Intermediate = "Intermediate",
        Modern = "Modern",
        Custom = "Custom",
    }
}

/// `spec.configuration.apiServer.tlsSecurityProfile.custom`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct CustomTlsProfile {
    /// By OpenSSL's names. Those of TLS 1.3 are always on.
    #[serde(skip_serializing_if = "is_default")]
    pub ciphers: Vec<String>,
    /// VersionTLS10 to VersionTLS13.
    #[serde(rename = "minTLSVersion", skip_serializing_if = "is_default")]
    pub min_tls_version: String,
}
