//! The EncryptionConfiguration, as far as we write and read it.

use hostplane_api::control_plane::Empty;
use hostplane_control_plane::recipes::encryption::ListedKey;
use serde::{Deserialize, Serialize};

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct File {
    api_version: String,
    kind: String,
    resources: Vec<Rule>,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
struct Rule {
    resources: Vec<String>,
    providers: Vec<Provider>,
}

impl File {
    pub fn new(resources: &[&str], mut providers: Vec<Provider>) -> Self {
        // It reads what was written before encryption was switched on.
        providers.push(Provider {
            identity: Some(Empty {}),
            ..Provider::default()
        });
        let resources = resources.iter().map(|&name| name.into()).collect();
        Self {
            api_version: "apiserver.config.k8s.io/v1".into(),
            kind: "EncryptionConfiguration".into(),
            resources: vec![Rule {
                resources,
                providers,
            }],
        }
    }

    /// The provider that encrypts. It is empty if there is none.
    pub fn into_writer(self) -> Provider {
        let rule = self.resources.into_iter().next().unwrap_or_default();
        rule.providers.into_iter().next().unwrap_or_default()
    }
}

/// It has one of its fields.
#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Provider {
    #[serde(skip_serializing_if = "Option::is_none")]
    aescbc: Option<AesCbc>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kms: Option<Plugin>,
    #[serde(skip_serializing_if = "Option::is_none")]
    identity: Option<Empty>,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
struct AesCbc {
    keys: Vec<ListedKey>,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Plugin {
    /// The API server takes none for `v1`.
    pub api_version: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cachesize: Option<i32>,
    name: String,
    endpoint: String,
    timeout: String,
}

impl Plugin {
    pub fn new(version: &str, name: &str, socket: &str) -> Self {
        Self {
            api_version: Some(version.into()),
            cachesize: None,
            name: name.into(),
            endpoint: format!("unix://{socket}"),
            timeout: "35s".into(),
        }
    }
}

impl From<Plugin> for Provider {
    fn from(plugin: Plugin) -> Self {
        Self {
            kms: Some(plugin),
            ..Self::default()
        }
    }
}

impl Provider {
    pub fn aes_cbc(keys: Vec<ListedKey>) -> Self {
        Self {
            aescbc: Some(AesCbc { keys }),
            ..Self::default()
        }
    }

    /// The names of its keys. The first encrypts.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let keys = self.aescbc.iter().flat_map(|aes| &aes.keys);
        keys.map(|key| key.name.as_str())
            .chain(self.kms.iter().map(|plugin| plugin.name.as_str()))
    }
}
