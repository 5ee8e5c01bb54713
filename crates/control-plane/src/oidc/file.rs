//! The fields of an AuthenticationConfiguration that we write. One that is `None` is left out.

use hostplane_api::control_plane::ExtraMapping;
use serde::Serialize;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Configuration {
    pub api_version: String,
    pub kind: &'static str,
    pub jwt: Vec<Authenticator>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Authenticator {
    pub issuer: Issuer,
    pub claim_mappings: Mappings,
    pub claim_validation_rules: Vec<ClaimRule>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Issuer {
    pub url: String,
    pub audiences: Vec<String>,
    pub audience_match_policy: &'static str,
    /// In PEM.
    pub certificate_authority: Option<String>,
}

#[derive(Serialize)]
pub struct Mappings {
    pub username: PrefixedClaim,
    pub groups: PrefixedClaim,
    pub uid: Uid,
    pub extra: Vec<ExtraMapping>,
}

#[derive(Serialize)]
pub struct PrefixedClaim {
    pub claim: Option<String>,
    /// The API server demands it beside a claim, even if it is empty.
    pub prefix: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Uid {
    Claim(Option<String>),
    Expression(String),
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ClaimRule {
    pub claim: String,
    pub required_value: Option<String>,
}
