//! What a payload is made from, checked against what the NodePool controller has seen.

use std::fs::File;
use std::io::Read;

use anyhow::{Context, ensure};
use hostplane_api::PULL_SECRET_ENTRY;
use hostplane_api::views::{self, Labels};
use hostplane_api::workers::token;
use hostplane_engine::{Data, Kind, Live, Manifest, Namespace, Patch, hash, kinds};
use hostplane_runtime::yaml;
use serde::{Deserialize, Serialize};

use super::Settings;
use super::folders::Work;

pub const FEATURE_GATE: &str = "99_feature-gate.yaml";
pub const KUBECONFIG: &str = "mcs/kubeconfig";
pub const PULL_SECRET: &str = "config/pull-secret.yaml";
pub const CLOUD_CONFIG: &str = "mco/cloud.conf.configmap.yaml";

const SERVER_CONFIG: &str = "machine-config-server";
const CONFIGURATION_HASH: &str = "configuration-hash";
const USER_BUNDLE_FILE: &str = "user-ca-bundle-config.yaml";
const MANAGED_BUNDLE: &str = "trusted-ca-bundle-managed";
const BUNDLE_KEY: &str = "ca-bundle.crt";
const MAX_FEATURE_GATE_MIB: u64 = 1;

/// The entries of a ConfigMap or a Secret, as they are stored.
#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct Entries {
    data: Option<Labels>,
}

impl Entries {
    fn text(&self, key: &str) -> Option<&str> {
        self.data.as_ref()?.get(key).map(String::as_str)
    }
}

/// What a manifest in a file has beside its name and its entries.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Placed<'a> {
    metadata: Metadata<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[serde(rename = "type")]
    secret_type: Option<&'a str>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Metadata<'a> {
    namespace: &'a str,
}

pub struct Inputs {
    pub release: String,
    pub pull_secret: Vec<u8>,
    pub feature_gate: Vec<u8>,
    kubeconfig: Vec<u8>,
    server_config: Data,
    cloud_config: Option<Live<Entries>>,
}

impl Inputs {
    /// Reads past the cache, since a payload keeps whatever it was made from.
    pub async fn read(
        namespace: Namespace<'_>,
        token: &Data,
        settings: &Settings,
    ) -> anyhow::Result<Self> {
        let pull_secret = entry(namespace, kinds::SECRET, "pull-secret", PULL_SECRET_ENTRY).await?;
        guard(
            token,
            token::PULL_SECRET_HASH,
            &hash::of_listing(&pull_secret),
            "Secret pull-secret",
        )?;

        let user_bundle = optional(namespace, kinds::CONFIG_MAP, "user-ca-bundle").await?;
        let user_bundle = user_bundle
            .as_ref()
            .map_or(Some(""), |bundle| bundle.text(BUNDLE_KEY));
        let user_bundle =
            user_bundle.with_context(|| format!("ConfigMap user-ca-bundle has no {BUNDLE_KEY}"))?;
        guard(
            token,
            token::TRUST_BUNDLE_HASH,
            &hash::of_text(user_bundle),
            "ConfigMap user-ca-bundle",
        )?;

        let server_config = required(namespace, kinds::CONFIG_MAP, SERVER_CONFIG).await?;
        let found = server_config.text(CONFIGURATION_HASH).unwrap_or_default();
        guard(
            token,
            token::CONFIGURATION_HASH,
            found,
            "ConfigMap machine-config-server",
        )?;
        if let Some(managed) = optional(namespace, kinds::CONFIG_MAP, MANAGED_BUNDLE).await? {
            require_same_bundle(&managed, &server_config)?;
        }

        let cloud_config = match &*settings.platform {
            "Azure" => Some(required(namespace, kinds::CONFIG_MAP, "azure-cloud-config").await?),
            "OpenStack" => {
                Some(required(namespace, kinds::CONFIG_MAP, "openstack-cloud-config").await?)
            }
            _ => None,
        };
        Ok(Self {
            release: text(token, token::RELEASE),
            pull_secret,
            feature_gate: feature_gate(settings)?,
            kubeconfig: entry(
                namespace,
                kinds::SECRET,
                "bootstrap-kubeconfig",
                "kubeconfig",
            )
            .await?,
            server_config: server_config.data(),
            cloud_config,
        })
    }

    pub fn has_cloud_config(&self) -> bool {
        self.cloud_config.is_some()
    }

    pub fn write(&self, config: &str, work: &Work) -> anyhow::Result<()> {
        work.write("mcc/custom.yaml", config)?;
        work.write(KUBECONFIG, &self.kubeconfig)?;
        // The API server allows no key with a slash, and none that is `..`.
        for (key, content) in self
            .server_config
            .iter()
            .filter(|(key, _)| *key != CONFIGURATION_HASH)
        {
            work.write(&format!("config/{key}"), content)?;
        }
        // The ConfigMap has one too, but this one has passed its guard.
        let data = [(PULL_SECRET_ENTRY.into(), self.pull_secret.clone())].into();
        let pull_secret =
            Manifest::with_data(kinds::SECRET, "pull-secret", &data).set(Patch::of(&Placed {
                metadata: Metadata {
                    namespace: "default",
                },
                secret_type: Some("kubernetes.io/dockerconfigjson"),
            }));
        work.write(PULL_SECRET, yaml::to_string(&pull_secret.body)?)?;
        let Some(cloud) = &self.cloud_config else {
            return Ok(());
        };
        let placed = Placed {
            metadata: Metadata {
                namespace: cloud.namespace(),
            },
            secret_type: None,
        };
        let cloud = Manifest::of(kinds::CONFIG_MAP, cloud.name(), &**cloud).set(Patch::of(&placed));
        work.write(CLOUD_CONFIG, yaml::to_string(&cloud.body)?)
    }
}

fn guard(token: &Data, key: &str, found: &str, what: &str) -> anyhow::Result<()> {
    let wanted = text(token, key);
    ensure!(
        wanted.is_empty() || wanted == found,
        "waiting for {what} to match {key} {wanted}; it has {found:?}"
    );
    Ok(())
}

fn require_same_bundle(managed: &Entries, server_config: &Entries) -> anyhow::Result<()> {
    let documents = yaml::documents(server_config.text(USER_BUNDLE_FILE).unwrap_or_default());
    let documents = documents
        .with_context(|| format!("{USER_BUNDLE_FILE} in ConfigMap {SERVER_CONFIG} is not YAML"))?;
    let held: Entries = documents.first().map(views::read).unwrap_or_default();
    let [wanted, held] = [managed, &held].map(|bundle| bundle.text(BUNDLE_KEY).unwrap_or_default());
    ensure!(
        managed.data.is_none() || wanted == held,
        "waiting for {USER_BUNDLE_FILE} in ConfigMap {SERVER_CONFIG} to match ConfigMap {MANAGED_BUNDLE}"
    );
    Ok(())
}

fn feature_gate(settings: &Settings) -> anyhow::Result<Vec<u8>> {
    let path = settings
        .feature_gate_manifest
        .as_ref()
        .context("an OpenShift release needs --feature-gate-manifest")?;
    let (mut content, limit) = (Vec::new(), MAX_FEATURE_GATE_MIB << 20);
    let size = File::open(path).and_then(|file| file.take(limit + 1).read_to_end(&mut content));
    let size = size.with_context(|| format!("cannot read the feature gate {}", path.display()))?;
    ensure!(
        size as u64 <= limit,
        "the feature gate {} is larger than {MAX_FEATURE_GATE_MIB} MiB",
        path.display()
    );
    Ok(content)
}

fn text(token: &Data, key: &str) -> String {
    String::from_utf8_lossy(token.get(key).map_or(&[], Vec::as_slice)).into()
}

async fn optional(
    namespace: Namespace<'_>,
    kind: &'static Kind,
    name: &str,
) -> anyhow::Result<Option<Live<Entries>>> {
    let id = kind.named(name);
    namespace
        .fetch(&id)
        .await
        .with_context(|| format!("cannot read {id}"))
}

async fn required(
    namespace: Namespace<'_>,
    kind: &'static Kind,
    name: &str,
) -> anyhow::Result<Live<Entries>> {
    optional(namespace, kind, name)
        .await?
        .with_context(|| format!("{} does not exist", kind.named(name)))
}

async fn entry(
    namespace: Namespace<'_>,
    kind: &'static Kind,
    name: &str,
    key: &str,
) -> anyhow::Result<Vec<u8>> {
    required(namespace, kind, name)
        .await?
        .entry(key)
        .with_context(|| format!("{} has no {key}", kind.named(name)))
}
