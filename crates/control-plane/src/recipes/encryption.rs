//! The keys and KMS plug-ins that encrypt Secrets in etcd, as the API server's configuration lists them.

use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use hostplane_api::upkeep::{DECRYPTION_KEY, ENCRYPTION_KEY};
use hostplane_api::views;
use hostplane_engine::Data;
use hostplane_pki::cbc;
use hostplane_runtime::yaml;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{entries, text};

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
    aescbc: Option<AesCbc>,
    kms: Option<ListedPlugin>,
    identity: Option<Identity>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct AesCbc {
    keys: Vec<ListedKey>,
}

#[derive(Deserialize)]
struct Identity {}

#[derive(Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct ListedPlugin {
    pub name: String,
    pub endpoint: String,
}

fn providers(configuration: &Data) -> Vec<Provider> {
    let text = text(configuration, CONFIGURATION_ENTRY).unwrap_or_default();
    let document = yaml::documents(&text).unwrap_or_default().pop();
    let Configuration { resources } = views::read(&document.unwrap_or_default());
    resources.into_iter().next().unwrap_or_default().providers
}

/// Those of the first provider. The first encrypts, and all decrypt.
pub fn listed_keys(configuration: &Data) -> Vec<ListedKey> {
    let provider = providers(configuration).into_iter().next();
    provider.unwrap_or_default().aescbc.unwrap_or_default().keys
}

/// The configuration of a Kubernetes cluster.
///
/// Every provider decrypts. One stands before `identity` from its first write until every Secret has
/// been written by another, so the file itself, and each backup of it, says which the data needs.
#[derive(Default)]
pub struct Listing {
    /// The plug-in that encrypts. Without one, the first of the keys does.
    pub writer: Option<String>,
    pub keys: Vec<ListedKey>,
    pub plugins: Vec<ListedPlugin>,
    pub needs_keys: bool,
    pub needed_plugins: BTreeSet<String>,
}

impl Listing {
    pub fn read(configuration: &Data) -> Self {
        let (mut listing, mut is_needed) = (Self::default(), true);
        for (index, provider) in providers(configuration).into_iter().enumerate() {
            is_needed &= provider.identity.is_none();
            if let Some(AesCbc { keys }) = provider.aescbc {
                listing.keys.extend(keys);
                listing.needs_keys |= is_needed;
            } else if let Some(plugin) = provider.kms {
                let name = || plugin.name.clone();
                listing.writer = listing.writer.or((index == 0).then(name));
                listing.needed_plugins.extend(is_needed.then(name));
                listing.plugins.push(plugin);
            }
        }
        listing
    }

    pub fn has_plugin(&self, name: &str) -> bool {
        self.plugins.iter().any(|plugin| plugin.name == name)
    }

    /// Whether some Secrets may be under another provider than the one that encrypts.
    pub fn is_mixed(&self) -> bool {
        self.needed_plugins.len() + usize::from(self.needs_keys) > 1
    }

    pub fn to_entries(&self) -> Data {
        let rank = |writes: bool, is_needed: bool| (!writes, !writes && !is_needed);
        let of_keys = (
            rank(self.writer.is_none(), self.needs_keys),
            json!({ "aescbc": { "keys": self.keys } }),
        );
        let of_plugins = self.plugins.iter().map(|ListedPlugin { name, endpoint }| {
            let writes = self.writer.as_ref() == Some(name);
            (
                rank(writes, self.needed_plugins.contains(name)),
                json!({ "kms": { "apiVersion": "v2", "name": name, "endpoint": endpoint } }),
            )
        });
        let mut providers = Vec::from_iter([of_keys].into_iter().chain(of_plugins));
        providers.push((rank(false, true), json!({ "identity": {} })));
        providers.sort_by_key(|(rank, _)| *rank);
        let providers = Vec::from_iter(providers.into_iter().map(|(_, provider)| provider));
        let configuration = json!({
            "apiVersion": "apiserver.config.k8s.io/v1",
            "kind": "EncryptionConfiguration",
            "resources": [{ "resources": ["secrets"], "providers": providers }],
        });
        entries([(CONFIGURATION_ENTRY, &configuration.to_string())])
    }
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
