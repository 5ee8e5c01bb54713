//! The fields of a config that its rules look at. They are read once each field has its type.

use serde::Deserialize;
use serde::de::IgnoredAny;

/// A field of which only its presence counts.
pub type Present = Option<IgnoredAny>;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Versioned {
    pub ignition: Ignition,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Ignition {
    pub version: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Config {
    pub kernel_arguments: Present,
    pub storage: Storage,
    pub systemd: Systemd,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct KernelArguments {
    pub should_exist: Vec<String>,
    pub should_not_exist: Vec<String>,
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
    pub contents: String,
    pub dropins: Vec<Unit>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Storage {
    pub directories: Vec<Node>,
    pub files: Vec<Node>,
    pub links: Vec<Node>,
    pub filesystems: Vec<Filesystem>,
    pub luks: Vec<Luks>,
}

impl Storage {
    /// Each with the name of its list.
    pub fn nodes(&self) -> impl Iterator<Item = (&'static str, &Node)> {
        let lists = super::NODES
            .into_iter()
            .zip([&self.directories, &self.files, &self.links]);
        lists.flat_map(|(list, nodes)| nodes.iter().map(move |node| (list, node)))
    }
}

/// A directory, a file or a link.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Node {
    pub path: String,
    pub mode: u64,
    pub overwrite: Option<bool>,
    pub contents: Contents,
    pub hard: bool,
    pub target: String,
}

/// Its source can be large, and is not copied.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Contents {
    pub source: Present,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Resource {
    pub source: Option<String>,
    pub verification: Present,
    pub http_headers: Present,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Owner {
    pub id: Present,
    pub name: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Disk {
    pub partitions: Vec<Partition>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Partition {
    pub number: u64,
    pub label: Option<String>,
    pub guid: Present,
    pub type_guid: Present,
    #[serde(rename = "startMiB")]
    pub start_mib: Option<u64>,
    #[serde(rename = "sizeMiB")]
    pub size_mib: Option<u64>,
    pub should_exist: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Filesystem {
    pub format: String,
    pub label: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Raid {
    pub devices: Vec<String>,
    pub level: String,
    pub spares: u64,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Luks {
    pub device: String,
    pub label: String,
    pub cex: Present,
    pub discard: Present,
    pub open_options: Present,
    pub clevis: Clevis,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Clevis {
    pub custom: Present,
    pub tang: Vec<Tang>,
    pub threshold: u64,
    pub tpm2: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CustomPin {
    pub config: String,
    pub pin: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Tang {
    pub thumbprint: String,
    pub advertisement: Present,
}
