//! The keys that encrypt Secrets in etcd, as the API server's configuration lists them.

use hostplane_api::upkeep::{DECRYPTION_KEY, ENCRYPTION_KEY};
use hostplane_api::views;
use hostplane_engine::Data;
use hostplane_runtime::yaml;
use serde::{Deserialize, Serialize};

use super::text;

pub const CONFIGURATION_ENTRY: &str = "config.yaml";

#[derive(Clone, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default)]
pub struct ListedKey {
    /// etcd records it with each value.
    pub name: String,
    /// In base64.
    pub secret: String,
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
