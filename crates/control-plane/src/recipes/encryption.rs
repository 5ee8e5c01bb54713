//! The keys that encrypt Secrets in etcd, as the API server's configuration lists them.

use base64::prelude::{BASE64_STANDARD, Engine};
use hostplane_api::upkeep::{DECRYPTION_KEY, ENCRYPTION_KEY};
use hostplane_api::views;
use hostplane_engine::Data;
use hostplane_pki::cbc;
use hostplane_runtime::yaml;
use serde::{Deserialize, Serialize};

use super::text;

pub const CONFIGURATION_ENTRY: &str = "config.yaml";
/// A value in etcd that one of these keys encrypts begins with this, and then has the key's name.
pub const AES_CBC: &str = "k8s:enc:aescbc:v1:";

#[derive(Clone, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default)]
pub struct ListedKey {
    /// etcd records it with each value.
    pub name: String,
    /// In base64.
    pub secret: String,
}

impl ListedKey {
    /// Whether the value in etcd names this key, and turns into an object with it.
    pub fn opens(&self, value: &[u8]) -> bool {
        let stored = value.strip_prefix(format!("{AES_CBC}{}:", self.name).as_bytes());
        let start = stored.and_then(|stored| {
            cbc::first_block(&BASE64_STANDARD.decode(&self.secret).ok()?, stored)
        });
        let starts: [&[u8]; 3] = [b"k8s\0", br#"{"kind""#, br#"{"apiVersion""#];
        start.is_some_and(|start| starts.iter().any(|known| start.starts_with(known)))
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Configuration {
    resources: Vec<Rule>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Rule {
    providers: Vec<Provider>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Provider {
    aescbc: AesCbc,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct AesCbc {
    keys: Vec<ListedKey>,
}

/// The first encrypts, and all decrypt.
pub fn listed_keys(configuration: &Data) -> Vec<ListedKey> {
    let text = text(configuration, CONFIGURATION_ENTRY).unwrap_or_default();
    let document = yaml::documents(&text).unwrap_or_default().pop();
    let Configuration { resources } = views::read(&document.unwrap_or_default());
    let rule = resources.into_iter().next().unwrap_or_default();
    let provider = rule.providers.into_iter().next().unwrap_or_default();
    provider.aescbc.keys
}

/// Whether a Secret of this name holds a key that the operator must list.
pub fn is_further_key(name: &str) -> bool {
    rotation_of(name).is_some() || name.starts_with(DECRYPTION_KEY)
}

/// The request for which the Secret of this name was made.
pub fn rotation_of(name: &str) -> Option<u64> {
    name.strip_prefix(ENCRYPTION_KEY)?
        .strip_prefix('-')?
        .parse()
        .ok()
}
