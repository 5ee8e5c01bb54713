//! OpenShift's OAuth server.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::control_plane::{IdentityProvider, LocalReference};
use crate::field::is_default;

/// `spec.configuration.oauth`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct OAuth {
    /// Where users sign in.
    #[serde(skip_serializing_if = "is_default")]
    pub identity_providers: Vec<IdentityProvider>,
    /// Secrets with pages of your own.
    #[serde(skip_serializing_if = "is_default")]
    pub templates: Option<OAuthTemplates>,
    /// How long tokens last.
    #[serde(skip_serializing_if = "is_default")]
    pub token_config: Option<TokenConfig>,
}

/// `spec.configuration.oauth.templates`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct OAuthTemplates {
    /// With the entry "errors.html".
    #[serde(skip_serializing_if = "is_default")]
    pub error: Option<LocalReference>,
    /// With the entry "login.html".
    #[serde(skip_serializing_if = "is_default")]
    pub login: Option<LocalReference>,
    /// With the entry "providers.html".
    #[serde(skip_serializing_if = "is_default")]
    pub provider_selection: Option<LocalReference>,
}

/// `spec.configuration.oauth.tokenConfig`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct TokenConfig {
    /// Without use, such as 10m.
    #[serde(skip_serializing_if = "is_default")]
    pub access_token_inactivity_timeout: String,
    /// It has no effect.
    #[serde(skip_serializing_if = "is_default")]
    pub access_token_inactivity_timeout_seconds: Option<i64>,
    /// In all.
    #[serde(skip_serializing_if = "is_default")]
    pub access_token_max_age_seconds: Option<i64>,
}
