use schemars::JsonSchema;
use serde::Deserialize;

use super::{ImageConfiguration, LocalReference, ProxyConfiguration};

/// Settings of the cluster's own components.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Configuration {
    pub api_server: ApiServerConfiguration,
    pub feature_gate: FeatureGate,
    pub image: ImageConfiguration,
    pub proxy: ProxyConfiguration,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct FeatureGate {
    /// CustomNoUpgrade, or for OpenShift also one of its sets, such as TechPreviewNoUpgrade.
    pub feature_set: String,
    /// Single feature gates, by their names.
    pub custom_no_upgrade: CustomGates,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct CustomGates {
    /// Those to turn on.
    pub enabled: Vec<String>,
    /// Those to turn off.
    pub disabled: Vec<String>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ApiServerConfiguration {
    pub audit: Audit,
    pub serving_certs: ServingCertificates,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Audit {
    /// How much of a request goes into the audit log.
    pub profile: AuditProfile,
    /// Other profiles for some groups of users. The first match wins.
    pub custom_rules: Vec<AuditRule>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct AuditRule {
    pub group: String,
    pub profile: AuditProfile,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
pub enum AuditProfile {
    #[default]
    Default,
    WriteRequestBodies,
    AllRequestBodies,
    None,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ServingCertificates {
    pub named_certificates: Vec<NamedCertificate>,
}

/// A certificate of the user's own, served to clients that ask for one of its names.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct NamedCertificate {
    /// Empty means the names in the certificate.
    pub names: Vec<String>,
    /// A Secret with tls.crt and tls.key.
    pub serving_certificate: LocalReference,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct SecretEncryption {
    #[serde(rename = "type")]
    pub method: EncryptionMethod,
    pub aescbc: Option<AesCbc>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum EncryptionMethod {
    Kms,
    AesCbc,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AesCbc {
    /// A Secret whose entry "key" encrypts what is written.
    pub active_key: LocalReference,
    /// A Secret with the key that was active before, to read what it encrypted.
    pub backup_key: Option<LocalReference>,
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
