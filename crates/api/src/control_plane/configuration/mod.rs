mod authentication;
mod identity_providers;
mod ingress;
mod network;
mod oauth;
mod operator_hub;
mod scheduler;
mod tls;

pub use authentication::*;
pub use identity_providers::*;
pub use ingress::*;
pub use network::*;
pub use oauth::*;
pub use operator_hub::*;
pub use scheduler::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use tls::*;

use crate::Verbatim;
use crate::control_plane::{ImageConfiguration, LocalReference, ProxyConfiguration};
use crate::field::is_default;
use crate::schema::bare;

/// Settings of the cluster's own components.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Configuration {
    /// The API server.
    #[serde(skip_serializing_if = "is_default")]
    pub api_server: ApiServerConfiguration,
    /// Features to turn on or off.
    #[serde(skip_serializing_if = "is_default")]
    pub feature_gate: FeatureGate,
    /// The registries from which workers pull.
    #[serde(skip_serializing_if = "is_default")]
    pub image: ImageConfiguration,
    /// The proxy through which workers reach other networks.
    #[serde(skip_serializing_if = "is_default")]
    pub proxy: ProxyConfiguration,
    /// How people sign in.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(transform = bare)]
    pub authentication: Option<Verbatim<Authentication>>,
    /// OpenShift: its routes.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(transform = bare)]
    pub ingress: Option<Verbatim<IngressConfiguration>>,
    /// OpenShift: its network.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(transform = bare)]
    pub network: Option<Verbatim<NetworkConfiguration>>,
    /// OpenShift: its OAuth server.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(transform = bare)]
    pub oauth: Option<Verbatim<OAuth>>,
    /// OpenShift: its operator catalogs.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(transform = bare)]
    pub operatorhub: Option<Verbatim<OperatorHub>>,
    /// OpenShift: its scheduler.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(transform = bare)]
    pub scheduler: Option<Verbatim<Scheduler>>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct FeatureGate {
    /// CustomNoUpgrade, or for OpenShift also one of its sets, such as TechPreviewNoUpgrade.
    #[serde(skip_serializing_if = "is_default")]
    pub feature_set: String,
    /// Single feature gates, by their names.
    #[serde(skip_serializing_if = "is_default")]
    pub custom_no_upgrade: CustomGates,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct CustomGates {
    /// Those to turn on.
    #[serde(skip_serializing_if = "is_default")]
    pub enabled: Vec<String>,
    /// Those to turn off.
    #[serde(skip_serializing_if = "is_default")]
    pub disabled: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ApiServerConfiguration {
    /// What goes into the audit log.
    #[serde(skip_serializing_if = "is_default")]
    pub audit: Audit,
    /// Certificates of your own.
    #[serde(skip_serializing_if = "is_default")]
    pub serving_certs: ServingCertificates,
    /// OpenShift: patterns of further origins whose scripts may call it.
    #[serde(
        rename = "additionalCORSAllowedOrigins",
        skip_serializing_if = "is_default"
    )]
    pub additional_cors_allowed_origins: Vec<String>,
    /// OpenShift: a ConfigMap with further authorities of client certificates.
    #[serde(rename = "clientCA", skip_serializing_if = "is_default")]
    #[schemars(transform = bare)]
    pub client_ca: Option<LocalReference>,
    /// It has no effect; see spec.secretEncryption.
    #[serde(skip_serializing_if = "is_default")]
    pub encryption: Option<ApiServerEncryption>,
    /// The versions and ciphers of TLS that the control plane's servers accept.
    #[serde(skip_serializing_if = "is_default")]
    pub tls_security_profile: Option<Verbatim<TlsSecurityProfile>>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Audit {
    /// How much of a request goes into the audit log.
    pub profile: AuditProfile,
    /// Other profiles for some groups of users. The first match wins.
    #[serde(skip_serializing_if = "is_default")]
    pub custom_rules: Vec<AuditRule>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct AuditRule {
    /// A group of users.
    pub group: String,
    /// The profile for its requests.
    pub profile: AuditProfile,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum AuditProfile {
    #[default]
    Default,
    WriteRequestBodies,
    AllRequestBodies,
    None,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ServingCertificates {
    /// Each is served to the clients that ask for one of its names.
    #[serde(skip_serializing_if = "is_default")]
    pub named_certificates: Vec<NamedCertificate>,
}

/// A certificate of the user's own, served to clients that ask for one of its names.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct NamedCertificate {
    /// Empty means the names in the certificate.
    #[serde(skip_serializing_if = "is_default")]
    pub names: Vec<String>,
    /// A Secret with tls.crt and tls.key.
    #[serde(skip_serializing_if = "is_default")]
    pub serving_certificate: LocalReference,
}

impl ApiServerConfiguration {
    /// An absent profile reads as an empty one, which means Intermediate.
    pub fn tls(&self) -> TlsSecurityProfile {
        self.tls_security_profile
            .as_deref()
            .cloned()
            .unwrap_or_default()
    }
}

impl Audit {
    /// The rules of an audit policy: those of each group's profile, then those for everybody else.
    pub fn rules(
        &self,
        of_profile: fn(AuditProfile) -> Vec<serde_json::Value>,
    ) -> Vec<serde_json::Value> {
        let of_groups = self.custom_rules.iter().flat_map(|custom| {
            of_profile(custom.profile).into_iter().map(|mut rule| {
                rule["userGroups"] = [custom.group.as_str()].into();
                rule
            })
        });
        of_groups.chain(of_profile(self.profile)).collect()
    }
}

/// `spec.configuration.apiServer.encryption`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ApiServerEncryption {
    /// The cipher.
    #[serde(rename = "type", skip_serializing_if = "is_default")]
    pub kind: String,
}
