//! `spec.secretEncryption`: the API server's EncryptionConfiguration, and the plug-ins for key services.
//!
//! etcd records a key's name with each value, so the names must be those that HyperShift gives.

mod aws;
mod azure;
mod file;
mod ibm;
mod retirement;
#[cfg(test)]
mod tests;

use anyhow::{Context as _, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use hostplane_api::control_plane::{AesCbc, EncryptionMethod, Kms, KmsProvider};
use hostplane_api::views;
use hostplane_control_plane::recipes::encryption::ListedKey;
use hostplane_objects::{Container, Probe, Volume};

use hostplane_engine::{Manifest, kinds, to_json};
use hostplane_objects::k8s::HostAlias;
use hostplane_runtime::yaml;

use self::file::{File, Plugin, Provider};
use super::folders::ENCRYPTION;
use super::sidecars::patient;
use crate::components::spec::{named, unless_empty};
use crate::config::Config;
use crate::context::Context;
use crate::objects;
use crate::workload::Workload;

const SEALED_BY_KMS: [&str; 5] = [
    "secrets",
    "configmaps",
    "routes.route.openshift.io",
    "oauthaccesstokens.oauth.openshift.io",
    "oauthauthorizetokens.oauth.openshift.io",
];
/// The first encrypts, and both decrypt.
const ROLES: [&str; 2] = ["active", "backup"];
const NO_RELOAD: &str = "--encryption-provider-config-automatic-reload=false";

#[derive(Default)]
pub struct Encryption {
    pub objects: Vec<Manifest>,
    /// How many plug-ins the API server's liveness must not depend on.
    pub unprobed_plugins: usize,
    providers: Vec<Provider>,
    sidecars: Vec<Container>,
    /// Where the API server finds the plug-ins' sockets.
    socket_folder: Option<&'static str>,
    server_flags: &'static str,
    /// One that no container mounts.
    volume: Option<Volume>,
    host_alias: Option<HostAlias>,
}

impl Encryption {
    pub fn new(cx: &Context) -> anyhow::Result<Option<Self>> {
        let current = current_writer(cx)?;
        let Some(spec) = &cx.spec.secret_encryption else {
            return keep_readable(&current, &[]).map(|()| None);
        };
        // Values that one version of the protocol wrote, the other cannot read.
        let version = current
            .kms
            .as_ref()
            .map_or("v2", |kms| kms.api_version.as_deref().unwrap_or("v1"));
        let (mut encryption, resources) = match spec.method {
            EncryptionMethod::AesCbc => (aes_cbc(cx, spec.aescbc.as_ref())?, &["secrets"][..]),
            EncryptionMethod::Kms => (
                by_key_service(cx, spec.kms.clone().unwrap_or_default(), version)?,
                &SEALED_BY_KMS[..],
            ),
        };
        keep_readable(&current, &encryption.providers)?;
        let file = to_json(&File::new(
            resources,
            std::mem::take(&mut encryption.providers),
        ));
        encryption.objects.push(objects::secret(
            ENCRYPTION.source,
            &[(ENCRYPTION.entry, &file.to_string())],
        ));
        Ok(Some(encryption))
    }

    pub fn add_to<'a>(&self, pod: Workload<'a>) -> Workload<'a> {
        let pod = pod.change_main(|server| {
            ENCRYPTION
                .mount(server)
                .flag("encryption-provider-config", ENCRYPTION.path())
                .args(self.server_flags)
                .with(self.socket_folder, |server, folder| {
                    server.mount(sockets(), folder)
                })
        });
        (self.sidecars.iter().cloned().fold(pod, Workload::container))
            .with(self.volume.clone(), Workload::volume)
            .with(self.host_alias.clone(), |pod, alias| {
                pod.change_pod(|pod| pod.change(|spec| spec.host_aliases = Some(vec![alias])))
            })
    }
}

fn aes_cbc(config: &Config, spec: Option<&AesCbc>) -> anyhow::Result<Encryption> {
    let field = |role| format!("secretEncryption.aescbc.{role}Key.name");
    let active = required(
        &field(ROLES[0]),
        spec.map_or("", |spec| &spec.active_key.name),
    )?;
    let backup = spec.and_then(|spec| named(&spec.backup_key));
    let mut keys = Vec::new();
    for (field, secret) in ROLES
        .map(field)
        .into_iter()
        .zip([active].into_iter().chain(backup))
    {
        let id = kinds::SECRET.named(secret);
        let key = config
            .live
            .entry(&id, "key")
            .with_context(|| format!("spec.{field}"))?;
        let size = key.len();
        ensure!(
            matches!(size, 16 | 24 | 32),
            "spec.{field}: the key in {id} has {size} bytes, not 16, 24 or 32"
        );
        keys.push(ListedKey {
            name: format!("key-{}", fnv1(&key)),
            secret: BASE64_STANDARD.encode(key),
        });
    }
    keys.dedup();
    let objects = retirement::keep_dropped_keys(config, &mut keys)
        .into_iter()
        .collect();
    Ok(Encryption {
        providers: vec![Provider::aes_cbc(keys)],
        objects,
        ..Encryption::default()
    })
}

fn by_key_service(cx: &Context, spec: Kms, version: &str) -> anyhow::Result<Encryption> {
    match spec.provider {
        KmsProvider::Aws => aws::new(cx, spec.aws.unwrap_or_default(), version),
        KmsProvider::Azure => azure::new(cx, spec.azure.unwrap_or_default(), version),
        KmsProvider::IbmCloud => ibm::new(cx, spec.ibmcloud.unwrap_or_default()),
        _ => bail!("spec.secretEncryption.kms.provider: expected AWS, Azure or IBMCloud"),
    }
}

/// The provider that encrypts now. It is empty if there is none.
fn current_writer(config: &Config) -> anyhow::Result<Provider> {
    let id = kinds::SECRET.named(ENCRYPTION.source);
    let file = config.live.entry(&id, ENCRYPTION.entry).unwrap_or_default();
    // The parser's message could quote a key.
    let documents = str::from_utf8(&file)
        .ok()
        .and_then(|text| yaml::documents(text).ok());
    let documents =
        documents.with_context(|| format!("{} of {id} is not YAML", ENCRYPTION.entry))?;
    let file: File = documents.first().map(views::read).unwrap_or_default();
    Ok(file.into_writer())
}

fn keep_readable(writer: &Provider, providers: &[Provider]) -> anyhow::Result<()> {
    let is_kept = |active| {
        providers
            .iter()
            .flat_map(Provider::names)
            .any(|name| name == active)
    };
    ensure!(
        writer.names().next().is_none_or(is_kept),
        "spec.secretEncryption: this drops the key that encrypts the cluster's data now; keep that key as \
         activeKey or backupKey, or delete {} to give up what it encrypted",
        kinds::SECRET.named(ENCRYPTION.source)
    );
    Ok(())
}

fn required<'a>(field: &str, text: &'a str) -> anyhow::Result<&'a str> {
    unless_empty(text).with_context(|| format!("spec.{field} is not set"))
}

fn plugin(name: &str, image: String, socket_folder: &str, health: Probe) -> Container {
    Container::new(name, image)
        .liveness(patient(health))
        .requests("10m", "10Mi")
        .mount(sockets(), socket_folder)
}

fn sockets() -> Volume {
    Volume::empty("kms-socket")
}

/// FNV-1, where other names have FNV-1a.
fn fnv1(bytes: &[u8]) -> u32 {
    bytes.iter().fold(0x811c_9dc5, |hash: u32, byte| {
        hash.wrapping_mul(0x0100_0193) ^ u32::from(*byte)
    })
}
