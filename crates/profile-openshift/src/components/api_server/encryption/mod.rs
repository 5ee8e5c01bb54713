//! `spec.secretEncryption`: the API server's EncryptionConfiguration, and the plug-ins for key services.
//!
//! etcd records a key's name with each value, so the names must be those that HyperShift gives.

mod aws;
mod azure;
mod ibm;
mod retirement;
#[cfg(test)]
mod tests;

use anyhow::{Context as _, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use hostplane_api::control_plane::EncryptionMethod;
use hostplane_engine::object::Fields;
use hostplane_engine::{Manifest, kinds};
use hostplane_runtime::yaml;
use serde_json::{Value, json};

use super::folders::ENCRYPTION;
use super::sidecars::patient;
use crate::config::Config;
use crate::context::Context;
use crate::objects;
use crate::workload::{Container, Probe, Volume, Workload};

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
    providers: Vec<Value>,
    sidecars: Vec<Container>,
    /// Where the API server finds the plug-ins' sockets.
    socket_folder: Option<&'static str>,
    server_flags: &'static str,
    /// One that no container mounts.
    volume: Option<Volume>,
    host_alias: Option<Value>,
}

impl Encryption {
    pub fn new(cx: &Context) -> anyhow::Result<Option<Self>> {
        let current = current_writer(cx)?;
        let Some(spec) = &cx.spec.secret_encryption else {
            return keep_readable(&current, &[]).map(|()| None);
        };
        // Values that one version of the protocol wrote, the other cannot read.
        let version = current
            .get("kms")
            .map_or("v2", |kms| kms["apiVersion"].as_str().unwrap_or("v1"));
        let (mut encryption, resources) = match spec.method {
            EncryptionMethod::AesCbc => (aes_cbc(cx)?, &["secrets"][..]),
            EncryptionMethod::Kms => (by_key_service(cx, version)?, &SEALED_BY_KMS[..]),
        };
        keep_readable(&current, &encryption.providers)?;
        // It reads what was written before encryption was switched on.
        encryption.providers.push(json!({ "identity": {} }));
        let file = json!({
            "apiVersion": "apiserver.config.k8s.io/v1",
            "kind": "EncryptionConfiguration",
            "resources": [{ "resources": resources, "providers": encryption.providers }],
        });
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
                pod.set_pod("hostAliases", vec![alias].into())
            })
    }
}

fn aes_cbc(config: &Config) -> anyhow::Result<Encryption> {
    let mut keys = Vec::new();
    for role in ROLES {
        let field = format!("secretEncryption.aescbc.{role}Key.name");
        if role != ROLES[0] && config.field(&field).text().is_empty() {
            continue;
        }
        let id = kinds::SECRET.named(required(config, &field)?);
        let key = config
            .live
            .entry(&id, "key")
            .with_context(|| format!("spec.{field}"))?;
        let size = key.len();
        ensure!(
            matches!(size, 16 | 24 | 32),
            "spec.{field}: the key in {id} has {size} bytes, not 16, 24 or 32"
        );
        keys.push(
            json!({ "name": format!("key-{}", fnv1(&key)), "secret": BASE64_STANDARD.encode(key) }),
        );
    }
    keys.dedup();
    let objects = retirement::keep_dropped_keys(config, &mut keys)
        .into_iter()
        .collect();
    Ok(Encryption {
        providers: vec![json!({ "aescbc": { "keys": keys } })],
        objects,
        ..Encryption::default()
    })
}

fn by_key_service(cx: &Context, version: &str) -> anyhow::Result<Encryption> {
    match cx.field("secretEncryption.kms.provider").text() {
        "AWS" => aws::new(cx, version),
        "Azure" => azure::new(cx, version),
        "IBMCloud" => ibm::new(cx),
        _ => bail!("spec.secretEncryption.kms.provider: expected AWS, Azure or IBMCloud"),
    }
}

/// The provider that encrypts now. Null if there is none.
fn current_writer(config: &Config) -> anyhow::Result<Value> {
    let id = kinds::SECRET.named(ENCRYPTION.source);
    let file = config.live.entry(&id, ENCRYPTION.entry).unwrap_or_default();
    // The parser's message could quote a key.
    let documents = str::from_utf8(&file)
        .ok()
        .and_then(|text| yaml::documents(text).ok());
    let documents =
        documents.with_context(|| format!("{} of {id} is not YAML", ENCRYPTION.entry))?;
    Ok(documents.first().map_or(Value::Null, |file| {
        file["resources"][0]["providers"][0].clone()
    }))
}

fn keep_readable(writer: &Value, providers: &[Value]) -> anyhow::Result<()> {
    fn names(provider: &Value) -> impl Iterator<Item = &str> {
        let keys = provider["aescbc"]["keys"]
            .items()
            .iter()
            .chain(provider.get("kms"));
        keys.map(|key| key["name"].text())
    }
    ensure!(
        names(writer)
            .next()
            .is_none_or(|active| providers.iter().flat_map(names).any(|name| name == active)),
        "spec.secretEncryption: this drops the key that encrypts the cluster's data now; keep that key as \
         activeKey or backupKey, or delete {} to give up what it encrypted",
        kinds::SECRET.named(ENCRYPTION.source)
    );
    Ok(())
}

fn required<'a>(config: &Config<'a>, field: &str) -> anyhow::Result<&'a str> {
    let text = config.field(field).as_str().filter(|text| !text.is_empty());
    text.with_context(|| format!("spec.{field} is not set"))
}

fn kms_provider(version: &str, name: &str, socket: &str) -> Value {
    let endpoint = format!("unix://{socket}");
    json!({ "kms": { "apiVersion": version, "name": name, "endpoint": endpoint, "timeout": "35s" } })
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
