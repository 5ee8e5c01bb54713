//! How people sign in, and the OIDC issuers whose tokens count.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::control_plane::LocalReference;
use crate::field::is_default;
use crate::words::words;

/// `spec.configuration.authentication`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Authentication {
    /// OIDC trusts the tokens of oidcProviders. For OpenShift the default is IntegratedOAuth.
    #[serde(rename = "type", skip_serializing_if = "is_default")]
    pub kind: AuthenticationType,
    /// OpenShift: a ConfigMap with the OAuth metadata that the API server publishes.
    #[serde(skip_serializing_if = "is_default")]
    pub oauth_metadata: Option<LocalReference>,
    /// The issuers whose tokens the API server accepts.
    #[serde(skip_serializing_if = "is_default")]
    pub oidc_providers: Vec<OidcProvider>,
    /// It has no effect; see spec.issuerURL.
    #[serde(skip_serializing_if = "is_default")]
    pub service_account_issuer: String,
    /// OpenShift: a server that checks tokens.
    #[serde(skip_serializing_if = "is_default")]
    pub webhook_token_authenticator: Option<WebhookTokenAuthenticator>,
    /// It has no effect.
    #[serde(skip_serializing_if = "is_default")]
    pub webhook_token_authenticators: Vec<WebhookTokenAuthenticator>,
}

words! {
    /// `spec.configuration.authentication.type`.
    AuthenticationType {
        IntegratedOAuth = "IntegratedOAuth",
        Oidc = "OIDC",
        None = "None",
    }
}

/// `spec.configuration.authentication.oidcProviders[]`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct OidcProvider {
    /// Tells the providers apart.
    #[serde(skip_serializing_if = "is_default")]
    pub name: String,
    /// Who signs the tokens.
    #[serde(skip_serializing_if = "is_default")]
    pub issuer: Option<TokenIssuer>,
    /// From a token's claims to a user.
    #[serde(skip_serializing_if = "is_default")]
    pub claim_mappings: Option<ClaimMappings>,
    /// What a token must also meet.
    #[serde(skip_serializing_if = "is_default")]
    pub claim_validation_rules: Vec<ClaimValidationRule>,
    /// OpenShift: how its console and its CLI sign users in there.
    #[serde(skip_serializing_if = "is_default")]
    pub oidc_clients: Vec<OidcClient>,
}

/// `spec.configuration.authentication.oidcProviders[].issuer`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct TokenIssuer {
    /// An https URL, as the tokens have it in iss.
    #[serde(rename = "issuerURL", skip_serializing_if = "is_default")]
    pub issuer_url: String,
    /// A token must be meant for one of these.
    #[serde(skip_serializing_if = "is_default")]
    pub audiences: Vec<String>,
    /// A ConfigMap whose entry "ca-bundle.crt" vouches for its server. The default is the system's authorities.
    #[serde(skip_serializing_if = "is_default")]
    pub issuer_certificate_authority: Option<LocalReference>,
}

/// `spec.configuration.authentication.oidcProviders[].claimMappings`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ClaimMappings {
    /// The user's name.
    #[serde(skip_serializing_if = "is_default")]
    pub username: Option<UsernameMapping>,
    /// The user's groups.
    #[serde(skip_serializing_if = "is_default")]
    pub groups: Option<GroupsMapping>,
    /// The user's ID. The default is the claim sub.
    #[serde(skip_serializing_if = "is_default")]
    pub uid: Option<UidMapping>,
    /// Further attributes of the user.
    #[serde(skip_serializing_if = "is_default")]
    pub extra: Vec<ExtraMapping>,
}

/// `spec.configuration.authentication.oidcProviders[].claimMappings.username`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct UsernameMapping {
    /// The claim that holds it.
    #[serde(skip_serializing_if = "is_default")]
    pub claim: String,
    /// Prefix or NoPrefix. Without it, a claim other than email gets the issuer's URL and # before it.
    #[serde(skip_serializing_if = "is_default")]
    pub prefix_policy: PrefixPolicy,
    /// For Prefix.
    #[serde(skip_serializing_if = "is_default")]
    pub prefix: Option<UsernamePrefix>,
}

words! {
    /// `spec.configuration.authentication.oidcProviders[].claimMappings.username.prefixPolicy`.
    PrefixPolicy {
        Prefix = "Prefix",
        NoPrefix = "NoPrefix",
    }
}

/// `spec.configuration.authentication.oidcProviders[].claimMappings.username.prefix`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct UsernamePrefix {
    /// Goes before the name.
    #[serde(skip_serializing_if = "is_default")]
    pub prefix_string: String,
}

/// `spec.configuration.authentication.oidcProviders[].claimMappings.groups`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct GroupsMapping {
    /// The claim that holds them.
    #[serde(skip_serializing_if = "is_default")]
    pub claim: String,
    /// Goes before each.
    #[serde(skip_serializing_if = "is_default")]
    pub prefix: String,
}

/// `spec.configuration.authentication.oidcProviders[].claimMappings.uid`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct UidMapping {
    /// The claim that holds it.
    #[serde(skip_serializing_if = "is_default")]
    pub claim: String,
    /// In place of a claim: CEL over the variable claims.
    #[serde(skip_serializing_if = "is_default")]
    pub expression: String,
}

/// `spec.configuration.authentication.oidcProviders[].claimMappings.extra[]`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ExtraMapping {
    /// A domain and a path, such as example.com/team.
    #[serde(skip_serializing_if = "is_default")]
    pub key: String,
    /// CEL over the variable claims.
    #[serde(skip_serializing_if = "is_default")]
    pub value_expression: String,
}

/// `spec.configuration.authentication.oidcProviders[].claimValidationRules[]`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ClaimValidationRule {
    /// RequiredClaim.
    #[serde(rename = "type", skip_serializing_if = "is_default")]
    pub kind: ClaimRuleType,
    /// A claim that must have one value.
    #[serde(skip_serializing_if = "is_default")]
    pub required_claim: Option<RequiredClaim>,
}

words! {
    /// `spec.configuration.authentication.oidcProviders[].claimValidationRules[].type`.
    ClaimRuleType {
        RequiredClaim = "RequiredClaim",
    }
}

/// `spec.configuration.authentication.oidcProviders[].claimValidationRules[].requiredClaim`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct RequiredClaim {
    /// Its name.
    #[serde(skip_serializing_if = "is_default")]
    pub claim: String,
    /// That value.
    #[serde(skip_serializing_if = "is_default")]
    pub required_value: String,
}

/// `spec.configuration.authentication.oidcProviders[].oidcClients[]`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct OidcClient {
    /// As the issuer knows the client.
    #[serde(rename = "clientID", skip_serializing_if = "is_default")]
    pub client_id: String,
    /// A Secret with the entry "clientSecret".
    #[serde(skip_serializing_if = "is_default")]
    pub client_secret: Option<LocalReference>,
    /// console or cli.
    #[serde(skip_serializing_if = "is_default")]
    pub component_name: String,
    /// The component's namespace in the guest.
    #[serde(skip_serializing_if = "is_default")]
    pub component_namespace: String,
    /// Further scopes to ask for.
    #[serde(skip_serializing_if = "is_default")]
    pub extra_scopes: Vec<String>,
}

/// `spec.configuration.authentication.webhookTokenAuthenticator`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct WebhookTokenAuthenticator {
    /// A Secret whose entry "kubeConfig" leads to it.
    #[serde(skip_serializing_if = "is_default")]
    pub kube_config: Option<LocalReference>,
}
