//! What a script takes from an Ignition config that has passed the checks.

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use serde::Deserialize;

use crate::config::Header;
use crate::spec::views::Present;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Config {
    pub ignition: Ignition,
    pub kernel_arguments: Present,
    pub passwd: Passwd,
    pub storage: Storage,
    pub systemd: Systemd,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Ignition {
    pub version: String,
    pub config: References,
    pub proxy: Proxy,
    pub security: Security,
    pub timeouts: Timeouts,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct References {
    pub merge: Vec<Resource>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Proxy {
    pub http_proxy: String,
    pub https_proxy: String,
    pub no_proxy: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Security {
    pub tls: Tls,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Tls {
    pub certificate_authorities: Vec<Resource>,
}

/// In seconds.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Timeouts {
    pub http_response_headers: Option<u32>,
    pub http_total: Option<u32>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Resource {
    pub source: String,
    pub compression: String,
    pub http_headers: Vec<Header>,
    pub verification: Verification,
}

impl Resource {
    /// The content of a data URL.
    pub fn inline(&self) -> Option<Vec<u8>> {
        let (header, data) = self.source.strip_prefix("data:")?.split_once(',')?;
        if header.ends_with(";base64") {
            BASE64_STANDARD.decode(data).ok()
        } else {
            Some(percent_decode_str(data).collect())
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Verification {
    pub hash: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Passwd {
    pub groups: Vec<Account>,
    pub users: Vec<Account>,
}

/// A user or a group.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Account {
    pub name: String,
    pub should_exist: Option<bool>,
    pub password_hash: String,
    pub system: bool,
    pub gid: Option<u32>,
    pub uid: Option<u32>,
    pub gecos: String,
    pub groups: Vec<String>,
    pub home_dir: String,
    pub no_create_home: bool,
    pub no_log_init: bool,
    pub no_user_group: bool,
    pub primary_group: String,
    pub shell: String,
    pub ssh_authorized_keys: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Storage {
    pub directories: Vec<Node>,
    pub files: Vec<Node>,
    pub links: Vec<Node>,
    pub disks: Present,
    pub filesystems: Present,
    pub luks: Present,
    pub raid: Present,
}

/// A directory, a file or a link.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Node {
    pub path: String,
    pub mode: Option<u32>,
    pub overwrite: bool,
    pub user: Owner,
    pub group: Owner,
    pub contents: Resource,
    pub append: Vec<Resource>,
    pub hard: bool,
    pub target: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Owner {
    pub id: Option<u32>,
    pub name: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Systemd {
    pub units: Vec<Unit>,
}

/// A unit, or one of its drop-ins.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Unit {
    pub name: String,
    pub enabled: Option<bool>,
    pub mask: Option<bool>,
    pub contents: Option<String>,
    pub dropins: Vec<Unit>,
}

/// Of a kubeconfig.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Kubeconfig {
    pub clusters: Vec<NamedCluster>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NamedCluster {
    pub cluster: Cluster,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Cluster {
    pub server: String,
    pub certificate_authority_data: String,
}
