//! The parts of an Ignition config that Hostplane writes.

use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::spec;

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Config {
    pub ignition: Ignition,
    pub passwd: Passwd,
    pub storage: Storage,
    pub systemd: Systemd,
}

impl Config {
    /// Without the fields that say nothing.
    pub fn to_json(&self) -> Value {
        let mut config = serde_json::to_value(self).unwrap_or_default();
        spec::prune(&mut config);
        config
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Ignition {
    pub version: &'static str,
    pub config: Option<References>,
    pub proxy: Option<ProxySettings>,
    pub security: Security,
}

impl Default for Ignition {
    fn default() -> Self {
        Self {
            version: spec::VERSION,
            config: None,
            proxy: None,
            security: Security::default(),
        }
    }
}

/// Further configs, which a machine fetches.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct References {
    pub merge: Vec<Resource>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ProxySettings {
    pub http_proxy: String,
    pub https_proxy: String,
    pub no_proxy: BTreeSet<String>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Security {
    tls: Tls,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Tls {
    certificate_authorities: Vec<Resource>,
}

impl Security {
    pub fn trusting(certificate_authorities: Vec<Resource>) -> Self {
        Self {
            tls: Tls {
                certificate_authorities,
            },
        }
    }
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Passwd {
    pub users: Vec<User>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct User {
    pub name: &'static str,
    pub ssh_authorized_keys: BTreeSet<String>,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Storage {
    #[serde(skip_deserializing)]
    pub directories: Vec<Directory>,
    pub files: Vec<File>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Directory {
    pub path: &'static str,
    pub mode: u32,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct File {
    pub path: String,
    pub mode: u32,
    pub overwrite: bool,
    pub contents: Resource,
}

impl File {
    /// It replaces a file that the machine's image has.
    pub fn new(path: &str, mode: u32, contents: Resource) -> Self {
        Self {
            path: path.into(),
            mode,
            overwrite: true,
            contents,
        }
    }
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Resource {
    pub source: String,
    #[serde(skip_deserializing)]
    pub http_headers: Vec<Header>,
    #[serde(skip_deserializing)]
    pub verification: Option<Verification>,
}

impl Resource {
    /// A data URL. The media type may be empty.
    pub fn inline(media_type: &str, content: impl AsRef<[u8]>) -> Self {
        Self {
            source: format!(
                "data:{media_type};base64,{}",
                BASE64_STANDARD.encode(content)
            ),
            ..Self::default()
        }
    }
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Header {
    pub name: String,
    pub value: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Verification {
    pub hash: String,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Systemd {
    pub units: Vec<Unit>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Unit {
    pub name: &'static str,
    pub enabled: bool,
    pub contents: Option<String>,
    pub dropins: Vec<DropIn>,
}

#[derive(Clone, Serialize)]
pub struct DropIn {
    pub name: &'static str,
    pub contents: String,
}
