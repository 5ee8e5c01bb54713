//! The Secrets and ConfigMaps that identity providers name.

use anyhow::{Context as _, ensure};
use hostplane_api::control_plane::LocalReference;
use hostplane_engine::{Kind, kinds};
use hostplane_objects::Volume;

use crate::components::spec::named;
use crate::config::Config;

/// An entry of a Secret or ConfigMap that a provider's block may name.
pub struct File {
    /// The block's field, for messages.
    field: &'static str,
    kind: &'static Kind,
    entry: &'static str,
    /// What its volume and folder are called.
    purpose: &'static str,
    is_required: bool,
}

const fn secret(field: &'static str, entry: &'static str, purpose: &'static str) -> File {
    File {
        field,
        kind: kinds::SECRET,
        entry,
        purpose,
        is_required: false,
    }
}

pub const CA: File = File {
    kind: kinds::CONFIG_MAP,
    ..secret("ca", "ca.crt", "ca")
};
pub const CLIENT_SECRET: File = secret("clientSecret", "clientSecret", "client-secret").required();
pub const CLIENT_CERTIFICATE: File = secret("tlsClientCert", "tls.crt", "tls-client-cert");
pub const CLIENT_KEY: File = secret("tlsClientKey", "tls.key", "tls-client-key");
pub const PASSWORDS: File = secret("fileData", "htpasswd", "file-data").required();
pub const BIND_PASSWORD: File = secret("bindPassword", "bindPassword", "bind-password");

impl File {
    pub const fn required(self) -> Self {
        Self {
            is_required: true,
            ..self
        }
    }

    /// `None` if `source` names nothing and need not.
    pub fn content(
        &self,
        config: &Config,
        source: &Option<LocalReference>,
    ) -> anyhow::Result<Option<Vec<u8>>> {
        let Some(name) = named(source) else {
            ensure!(!self.is_required, "it names no {}", self.kind.name);
            return Ok(None);
        };
        let (id, entry) = (self.kind.named(name), self.entry);
        let content = config.live.entry(&id, entry)?;
        let needed = match entry {
            "ca.crt" | "tls.crt" => "-----BEGIN CERTIFICATE-----",
            "tls.key" => "PRIVATE KEY-----",
            _ => "",
        };
        ensure!(
            String::from_utf8_lossy(&content).contains(needed),
            "{entry} of {id} is not in PEM"
        );
        ensure!(
            !content.is_empty() || entry != CLIENT_SECRET.entry,
            "{entry} of {id} is empty"
        );
        Ok(Some(content))
    }
}

/// The files of one provider.
pub struct Files<'a> {
    pub config: &'a Config<'a>,
    /// The provider's in the spec, so that a broken one moves no other's files.
    pub index: usize,
    /// The field of its block, such as `github`.
    pub block: &'static str,
    /// Each with its folder.
    pub volumes: Vec<(Volume, String)>,
}

impl Files<'_> {
    /// Checks the file and mounts it. Returns its path, or `None` if `source` names nothing.
    pub fn path(
        &mut self,
        file: File,
        source: &Option<LocalReference>,
    ) -> anyhow::Result<Option<String>> {
        let content = file.content(self.config, source);
        content.with_context(|| format!("{}.{}", self.block, file.field))?;
        let Some(name) = named(source) else {
            return Ok(None);
        };
        let sort = if file.kind == kinds::SECRET {
            "secret"
        } else {
            "cm"
        };
        let (index, purpose) = (self.index, file.purpose);
        let volume =
            Volume::of(&file.kind.named(name)).named(&format!("idp-{sort}-{index}-{purpose}"));
        let folder = format!("/etc/oauth/idp/idp_{sort}_{index}_{purpose}");
        let path = format!("{folder}/{}", file.entry);
        self.volumes.push((volume, folder));
        Ok(Some(path))
    }
}
