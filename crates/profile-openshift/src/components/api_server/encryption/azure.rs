//! Azure Key Vault: a plug-in for each key.

use hostplane_api::control_plane::{AzureKms, AzureKmsKey, KeyVaultAccess};
use hostplane_api::{FieldError, views};
use hostplane_engine::{hash, kinds};
use hostplane_objects::k8s::HostAlias;
use hostplane_objects::{Probe, Volume};
use serde::Serialize;

use super::{Encryption, Plugin, ROLES, plugin};
use crate::azure::{CONFIG_ENTRY, Identity};
use crate::component::waiting;
use crate::components::spec::require;
use crate::config::Config;
use crate::context::Context;

const FIELD: &str = "secretEncryption.kms.azure";
const SOCKETS: &str = "/opt";

/// Its name is the hash of its JSON, so the order of the fields counts.
#[derive(Serialize, PartialEq)]
#[serde(rename_all = "camelCase")]
struct Key {
    key_vault_name: String,
    key_name: String,
    key_version: String,
}

impl Key {
    fn new(field: &str, key: AzureKmsKey) -> Result<Self, FieldError> {
        let AzureKmsKey {
            key_vault_name,
            key_name,
            key_version,
        } = key;
        require(
            &format!("spec.{FIELD}.{field}"),
            &[
                ("keyVaultName", &key_vault_name),
                ("keyName", &key_name),
                ("keyVersion", &key_version),
            ],
        )?;
        Ok(Self {
            key_vault_name,
            key_name,
            key_version,
        })
    }
}

pub fn new(cx: &Context, spec: AzureKms, version: &str) -> anyhow::Result<Encryption> {
    let mut keys = vec![Key::new("activeKey", spec.active_key.unwrap_or_default())?];
    if let Some(backup) = spec.backup_key {
        keys.push(Key::new("backupKey", backup)?);
    }
    // The API server refuses two providers of one name.
    keys.dedup();

    let mut encryption = Encryption {
        socket_folder: Some(SOCKETS),
        ..Encryption::default()
    };
    let settings = Volume::secret("azure-kms-config")
        .named("azure-kms-credentials")
        .item(CONFIG_ENTRY, "azure.json");
    for ((role, key), (health_port, metrics_port)) in ROLES
        .into_iter()
        .zip(&keys)
        .zip([(8787, 8095), (8788, 8096)])
    {
        let socket = format!("{SOCKETS}/azurekms{role}.socket");
        let name = format!("azure-{}", hash::of_text(serde_json::to_string(key)?));
        encryption
            .providers
            .push(Plugin::new(version, &name, &socket).into());
        let (image, health) = (
            cx.image("azure-kms-encryption-provider"),
            Probe::http(health_port, "/healthz"),
        );
        let plugin = plugin(
            &format!("azure-kms-provider-{role}"),
            image,
            SOCKETS,
            health,
        )
        .flag("keyvault-name", &key.key_vault_name)
        .flag("key-name", &key.key_name)
        .flag("key-version", &key.key_version)
        .flag("listen-addr", format_args!("unix://{socket}"))
        .flag("healthz-port", health_port)
        .flag("metrics-addr", metrics_port)
        .args("--healthz-path=/healthz --config-file-path=/etc/kubernetes/azure.json -v=1")
        .port("http", health_port)
        .mount(settings.clone(), "/etc/kubernetes");
        encryption.sidecars.push(Identity::Kms.mount(plugin));
    }
    if cx.is_managed_azure() {
        encryption.objects.push(Identity::Kms.provider_class(cx)?);
        if spec.key_vault_access == KeyVaultAccess::Private {
            encryption.host_alias = Some(through_router(cx, &keys[0].key_vault_name)?);
        }
    }
    Ok(encryption)
}

/// Only the private router is in the network where a private vault can be reached.
fn through_router(config: &Config, vault: &str) -> anyhow::Result<HostAlias> {
    let host = crate::azure::vault_host(config, vault)?;
    let id = kinds::SERVICE.named("private-router");
    let router = config
        .live
        .get::<views::Service>(&id)
        .ok_or_else(|| waiting(&id))?;
    Ok(HostAlias {
        ip: router.into_view().spec.cluster_ip,
        hostnames: Some(vec![host]),
    })
}
