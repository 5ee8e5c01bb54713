//! Writing images straight into the registry's folder. Pushing would need a port on the host
//! through which any local user could replace the images.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use aws_lc_rs::digest;
use hostplane_engine::to_json;
use serde::Serialize;
use serde_json::Value;

use super::layer::Layer;
use crate::files::{self, Access};

const LAYER: &str = "application/vnd.oci.image.layer.v1.tar";

pub struct Store(PathBuf);

pub struct Blob {
    /// In hexadecimal.
    pub sha256: String,
    size: usize,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Manifest {
    schema_version: u8,
    media_type: &'static str,
    config: Descriptor,
    layers: Vec<Descriptor>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Descriptor {
    media_type: &'static str,
    digest: String,
    size: usize,
}

impl Blob {
    pub fn digest(&self) -> String {
        format!("sha256:{}", self.sha256)
    }

    fn descriptor(&self, media_type: &'static str) -> Descriptor {
        Descriptor {
            media_type,
            digest: self.digest(),
            size: self.size,
        }
    }
}

impl Store {
    pub fn new(root: &Path) -> Self {
        Self(root.join("docker/registry/v2"))
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.join("repositories").join(name).exists()
    }

    pub fn add_layer(&self, layer: &Layer) -> anyhow::Result<Blob> {
        self.add(|output| layer.write_to(output))
    }

    pub fn add_image(
        &self,
        name: &str,
        tag: &str,
        config: &Value,
        layers: &[&Blob],
    ) -> anyhow::Result<()> {
        let add_json = |value: &Value| self.add(|output| Ok(serde_json::to_writer(output, value)?));
        let config = add_json(config)?;
        let manifest = add_json(&to_json(&Manifest {
            schema_version: 2,
            media_type: "application/vnd.oci.image.manifest.v1+json",
            config: config.descriptor("application/vnd.oci.image.config.v1+json"),
            layers: layers.iter().map(|layer| layer.descriptor(LAYER)).collect(),
        }))?;

        let contents = layers.iter().copied().chain([&config]);
        // The tag comes last, so that a running registry never serves half an image.
        for (folder, blob) in contents
            .map(|blob| (format!("_layers/sha256/{}", blob.sha256), blob))
            .chain([
                (
                    format!("_manifests/revisions/sha256/{}", manifest.sha256),
                    &manifest,
                ),
                (format!("_manifests/tags/{tag}/current"), &manifest),
            ])
        {
            let link = self
                .0
                .join("repositories")
                .join(name)
                .join(folder)
                .join("link");
            files::write(&link, Access::Everyone, blob.digest())?;
        }
        Ok(())
    }

    /// Measures the content first, so that a blob from an earlier start is not written again.
    fn add(&self, content: impl Fn(&mut dyn Write) -> anyhow::Result<()>) -> anyhow::Result<Blob> {
        let blob = Measure::of(&content)?;
        let path = self
            .0
            .join(format!("blobs/sha256/{0:.2}/{0}/data", blob.sha256));
        if !path.exists() {
            files::write_with(&path, Access::Everyone, |file| content(file))?;
        }
        Ok(blob)
    }
}

pub struct Measure {
    hash: digest::Context,
    size: usize,
}

impl Measure {
    pub fn of(content: impl FnOnce(&mut dyn Write) -> anyhow::Result<()>) -> anyhow::Result<Blob> {
        let mut measure = Self {
            hash: digest::Context::new(&digest::SHA256),
            size: 0,
        };
        content(&mut measure)?;
        let sha256 = measure
            .hash
            .finish()
            .as_ref()
            .iter()
            .map(|byte| format!("{byte:02x}"))
            .collect();
        Ok(Blob {
            sha256,
            size: measure.size,
        })
    }
}

impl Write for Measure {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.hash.update(bytes);
        self.size += bytes.len();
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
