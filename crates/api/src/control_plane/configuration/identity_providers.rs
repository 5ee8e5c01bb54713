//! Where users of OpenShift's OAuth server sign in.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::control_plane::LocalReference;
use crate::field::is_default;
use crate::words::words;

/// `spec.configuration.oauth.identityProviders[]`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct IdentityProvider {
    /// Goes before the names of its identities.
    #[serde(skip_serializing_if = "is_default")]
    pub name: String,
    /// Which of the blocks below counts, such as HTPasswd or OpenID.
    #[serde(rename = "type", skip_serializing_if = "is_default")]
    pub kind: IdentityProviderType,
    /// How an identity becomes a user: claim, lookup or add.
    #[serde(skip_serializing_if = "is_default")]
    pub mapping_method: MappingMethod,
    /// A server that checks passwords.
    #[serde(skip_serializing_if = "is_default")]
    pub basic_auth: Option<BasicAuthProvider>,
    /// GitHub.
    #[serde(skip_serializing_if = "is_default")]
    pub github: Option<GitHubProvider>,
    /// GitLab.
    #[serde(skip_serializing_if = "is_default")]
    pub gitlab: Option<GitLabProvider>,
    /// Google.
    #[serde(skip_serializing_if = "is_default")]
    pub google: Option<GoogleProvider>,
    /// A file of passwords.
    #[serde(skip_serializing_if = "is_default")]
    pub htpasswd: Option<HtpasswdProvider>,
    /// OpenStack's Keystone.
    #[serde(skip_serializing_if = "is_default")]
    pub keystone: Option<KeystoneProvider>,
    /// An LDAP directory.
    #[serde(skip_serializing_if = "is_default")]
    pub ldap: Option<LdapProvider>,
    /// An OpenID Connect issuer.
    #[serde(rename = "openID", skip_serializing_if = "is_default")]
    pub open_id: Option<OpenIdProvider>,
    /// A proxy that signs users in, and names them in headers.
    #[serde(skip_serializing_if = "is_default")]
    pub request_header: Option<RequestHeaderProvider>,
}

words! {
    /// `spec.configuration.oauth.identityProviders[].type`.
    IdentityProviderType {
        BasicAuth = "BasicAuth",
        GitHub = "GitHub",
        GitLab = "GitLab",
        Google = "Google",
        Htpasswd = "HTPasswd",
        Keystone = "Keystone",
        Ldap = "LDAP",
        OpenId = "OpenID",
        RequestHeader = "RequestHeader",
    }
}

words! {
    /// `spec.configuration.oauth.identityProviders[].mappingMethod`.
    MappingMethod {
        Claim = "claim",
        Lookup = "lookup",
        Add = "add",
        Generate = "generate",
    }
}

/// `spec.configuration.oauth.identityProviders[].basicAuth`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct BasicAuthProvider {
    /// Its address.
    #[serde(skip_serializing_if = "is_default")]
    pub url: String,
    /// A ConfigMap whose entry "ca.crt" vouches for it.
    #[serde(skip_serializing_if = "is_default")]
    pub ca: Option<LocalReference>,
    /// A Secret with tls.crt.
    #[serde(skip_serializing_if = "is_default")]
    pub tls_client_cert: Option<LocalReference>,
    /// A Secret with tls.key.
    #[serde(skip_serializing_if = "is_default")]
    pub tls_client_key: Option<LocalReference>,
}

/// `spec.configuration.oauth.identityProviders[].github`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct GitHubProvider {
    /// For GitHub Enterprise.
    #[serde(skip_serializing_if = "is_default")]
    pub hostname: String,
    /// A ConfigMap whose entry "ca.crt" vouches for that host.
    #[serde(skip_serializing_if = "is_default")]
    pub ca: Option<LocalReference>,
    /// The OAuth application.
    #[serde(rename = "clientID", skip_serializing_if = "is_default")]
    pub client_id: String,
    /// A Secret with the entry "clientSecret".
    #[serde(skip_serializing_if = "is_default")]
    pub client_secret: Option<LocalReference>,
    /// Only their members may sign in.
    #[serde(skip_serializing_if = "is_default")]
    pub organizations: Vec<String>,
    /// The same, as ORGANIZATION/TEAM.
    #[serde(skip_serializing_if = "is_default")]
    pub teams: Vec<String>,
}

/// `spec.configuration.oauth.identityProviders[].gitlab`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct GitLabProvider {
    /// Its address.
    #[serde(skip_serializing_if = "is_default")]
    pub url: String,
    /// A ConfigMap whose entry "ca.crt" vouches for it.
    #[serde(skip_serializing_if = "is_default")]
    pub ca: Option<LocalReference>,
    /// The OAuth application.
    #[serde(rename = "clientID", skip_serializing_if = "is_default")]
    pub client_id: String,
    /// A Secret with the entry "clientSecret".
    #[serde(skip_serializing_if = "is_default")]
    pub client_secret: Option<LocalReference>,
}

/// `spec.configuration.oauth.identityProviders[].google`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct GoogleProvider {
    /// Only accounts of this domain may sign in.
    #[serde(skip_serializing_if = "is_default")]
    pub hosted_domain: String,
    /// The OAuth application.
    #[serde(rename = "clientID", skip_serializing_if = "is_default")]
    pub client_id: String,
    /// A Secret with the entry "clientSecret".
    #[serde(skip_serializing_if = "is_default")]
    pub client_secret: Option<LocalReference>,
}

/// `spec.configuration.oauth.identityProviders[].htpasswd`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct HtpasswdProvider {
    /// A Secret with the entry "htpasswd".
    #[serde(skip_serializing_if = "is_default")]
    pub file_data: Option<LocalReference>,
}

/// `spec.configuration.oauth.identityProviders[].keystone`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct KeystoneProvider {
    /// Its address.
    #[serde(skip_serializing_if = "is_default")]
    pub url: String,
    /// The domain of the users.
    #[serde(skip_serializing_if = "is_default")]
    pub domain_name: String,
    /// A ConfigMap whose entry "ca.crt" vouches for it.
    #[serde(skip_serializing_if = "is_default")]
    pub ca: Option<LocalReference>,
    /// A Secret with tls.crt.
    #[serde(skip_serializing_if = "is_default")]
    pub tls_client_cert: Option<LocalReference>,
    /// A Secret with tls.key.
    #[serde(skip_serializing_if = "is_default")]
    pub tls_client_key: Option<LocalReference>,
}

/// `spec.configuration.oauth.identityProviders[].ldap`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct LdapProvider {
    /// The server and the search.
    #[serde(skip_serializing_if = "is_default")]
    pub url: String,
    /// Who searches.
    #[serde(rename = "bindDN", skip_serializing_if = "is_default")]
    pub bind_dn: String,
    /// A Secret with the entry "bindPassword".
    #[serde(skip_serializing_if = "is_default")]
    pub bind_password: Option<LocalReference>,
    /// A ConfigMap whose entry "ca.crt" vouches for the server.
    #[serde(skip_serializing_if = "is_default")]
    pub ca: Option<LocalReference>,
    /// Without TLS.
    #[serde(skip_serializing_if = "is_default")]
    pub insecure: Option<bool>,
    /// Where an entry has each fact. The first that is set counts.
    #[serde(skip_serializing_if = "is_default")]
    pub attributes: Option<LdapAttributes>,
}

/// `spec.configuration.oauth.identityProviders[].ldap.attributes`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct LdapAttributes {
    /// The user's ID.
    #[serde(skip_serializing_if = "is_default")]
    pub id: Vec<String>,
    /// The address.
    #[serde(skip_serializing_if = "is_default")]
    pub email: Vec<String>,
    /// The name to show.
    #[serde(skip_serializing_if = "is_default")]
    pub name: Vec<String>,
    /// The user's name.
    #[serde(skip_serializing_if = "is_default")]
    pub preferred_username: Vec<String>,
}

/// `spec.configuration.oauth.identityProviders[].openID`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct OpenIdProvider {
    /// Its https URL.
    #[serde(skip_serializing_if = "is_default")]
    pub issuer: String,
    /// A ConfigMap whose entry "ca.crt" vouches for it.
    #[serde(skip_serializing_if = "is_default")]
    pub ca: Option<LocalReference>,
    /// As the issuer knows the client.
    #[serde(rename = "clientID", skip_serializing_if = "is_default")]
    pub client_id: String,
    /// A Secret with the entry "clientSecret".
    #[serde(skip_serializing_if = "is_default")]
    pub client_secret: Option<LocalReference>,
    /// Added to each request for a login.
    #[serde(skip_serializing_if = "is_default")]
    pub extra_authorize_parameters: BTreeMap<String, String>,
    /// Further scopes to ask for.
    #[serde(skip_serializing_if = "is_default")]
    pub extra_scopes: Vec<String>,
    /// Where a token has each fact.
    #[serde(skip_serializing_if = "is_default")]
    pub claims: Option<OpenIdClaims>,
}

/// `spec.configuration.oauth.identityProviders[].openID.claims`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct OpenIdClaims {
    /// The address.
    #[serde(skip_serializing_if = "is_default")]
    pub email: Vec<String>,
    /// The groups.
    #[serde(skip_serializing_if = "is_default")]
    pub groups: Vec<String>,
    /// The name to show.
    #[serde(skip_serializing_if = "is_default")]
    pub name: Vec<String>,
    /// The user's name.
    #[serde(skip_serializing_if = "is_default")]
    pub preferred_username: Vec<String>,
}

/// `spec.configuration.oauth.identityProviders[].requestHeader`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct RequestHeaderProvider {
    /// A ConfigMap whose entry "ca.crt" vouches for the proxy.
    #[serde(skip_serializing_if = "is_default")]
    pub ca: Option<LocalReference>,
    /// The names that its certificate may have.
    #[serde(skip_serializing_if = "is_default")]
    pub client_common_names: Vec<String>,
    /// Where programs are sent to sign in.
    #[serde(rename = "challengeURL", skip_serializing_if = "is_default")]
    pub challenge_url: String,
    /// Where browsers are sent.
    #[serde(rename = "loginURL", skip_serializing_if = "is_default")]
    pub login_url: String,
    /// Those with the user's ID.
    #[serde(skip_serializing_if = "is_default")]
    pub headers: Vec<String>,
    /// Those with the address.
    #[serde(skip_serializing_if = "is_default")]
    pub email_headers: Vec<String>,
    /// Those with the name to show.
    #[serde(skip_serializing_if = "is_default")]
    pub name_headers: Vec<String>,
    /// Those with the user's name.
    #[serde(skip_serializing_if = "is_default")]
    pub preferred_username_headers: Vec<String>,
}
