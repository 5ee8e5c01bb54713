//! The documents that describe an image. Docker's and OCI's agree in all that is read here.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::registry::Digest;

pub const MEDIA_TYPES: &str = "application/vnd.oci.image.index.v1+json, \
    application/vnd.oci.image.manifest.v1+json, \
    application/vnd.docker.distribution.manifest.list.v2+json, \
    application/vnd.docker.distribution.manifest.v2+json";

/// A list has `manifests`, and an image the other two.
#[derive(Deserialize)]
pub struct Manifest {
    pub manifests: Option<Vec<Descriptor>>,
    pub config: Option<Descriptor>,
    pub layers: Option<Vec<Descriptor>>,
}

#[derive(Deserialize)]
pub struct Descriptor {
    pub digest: Digest,
    pub size: u64,
    platform: Option<Platform>,
}

#[derive(Deserialize)]
struct Platform {
    os: String,
    architecture: String,
}

impl Descriptor {
    /// `None` for another system's image, or an attestation.
    pub fn linux_architecture(&self) -> Option<&str> {
        self.platform
            .as_ref()
            .filter(|platform| platform.os == "linux")
            .map(|platform| &*platform.architecture)
    }
}

#[derive(Deserialize)]
pub struct Config {
    #[serde(default)]
    pub architecture: String,
    config: Option<Container>,
}

#[derive(Deserialize)]
struct Container {
    #[serde(rename = "Labels")]
    labels: Option<BTreeMap<String, String>>,
}

impl Config {
    pub fn into_labels(self) -> BTreeMap<String, String> {
        self.config
            .and_then(|container| container.labels)
            .unwrap_or_default()
    }
}

/// This machine's, as Go names it.
pub fn own_architecture() -> &'static str {
    match std::env::consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        "powerpc64" => "ppc64le",
        same => same,
    }
}
