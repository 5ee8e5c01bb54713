//! Gathering what a Kubernetes worker's payload is built from.

mod checksums;
mod credential;
mod sandbox;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, ensure};
use hostplane_api::join::{self, ROTATE_JOIN};
use hostplane_api::workers::token::ARCH;
use hostplane_api::workers::{ClusterSettings, NODE_POOL, PoolSettings, SETTINGS_ENTRY};
use hostplane_engine::object::is_dns_name;
use hostplane_engine::{Kind, Live, Namespace, Subject, kinds};
use hostplane_ignition::{Download, Payloads, Worker};
use hostplane_release::Release;
use hostplane_runtime::text;
use jiff::Timestamp;
use pem::{EncodeConfig, LineEnding};
use serde::de::DeserializeOwned;

pub use self::checksums::Checksums;
use self::credential::Credential;
use crate::digest::Digest;
use crate::table::{Body, NoScript};
use crate::tokens::TokenSecret;

const ARCHITECTURES: [&str; 4] = ["amd64", "arm64", "ppc64le", "s390x"];
const MAX_LABEL_BYTES: usize = 63;

type PemByHost = BTreeMap<String, String>;

pub struct Inputs {
    /// Without the hashes of its downloads.
    pub worker: Worker,
    /// When the bootstrap credential expires.
    pub until: Timestamp,
    arch: &'static str,
}

impl Inputs {
    pub fn gather(
        namespace: Namespace,
        secret: &TokenSecret,
        release: &Release,
    ) -> anyhow::Result<Self> {
        let (objects, pool) = (Objects(namespace), pool(secret)?);
        let arch = ARCHITECTURES
            .iter()
            .find(|arch| arch.as_bytes() == secret.entry(ARCH));
        let arch = arch.with_context(|| {
            format!(
                "the token Secret's entry {ARCH} is none of {}",
                ARCHITECTURES.join(", ")
            )
        })?;
        let (cluster, credential) = (objects.cluster()?, objects.credential(secret)?);
        ensure!(
            Timestamp::now() < credential.expires,
            "the bootstrap credential expired at {}",
            credential.expires
        );

        let download = |base: &str, path: String| Download {
            url: format!("{}/{path}", base.trim_end_matches('/')),
            sha256: String::new(),
        };
        let (version, cni) = (release.version(), &cluster.cni_plugins_version);
        let pull_secret = objects.pull_secret(&cluster)?;
        let worker = Worker {
            taints: objects.pool(&pool)?.taints,
            pool,
            kubelet: download(
                &cluster.kubelet_base_url,
                format!("v{version}/bin/linux/{arch}/kubelet"),
            ),
            minor: Some(release.minor().into()),
            cni_plugins: download(
                &cluster.cni_plugins_base_url,
                format!("{cni}/cni-plugins-linux-{arch}-{cni}.tgz"),
            ),
            sandbox: sandbox::of(release, &cluster, pull_secret.as_deref()),
            has_ipv6_pods: cluster
                .pod_networks
                .iter()
                .any(|network| network.contains(':')),
            cloud: cluster.cloud,
            has_cloud_controller: cluster.has_cloud_controller,
            bootstrap_kubeconfig: credential.kubeconfig,
            kubelet_client_ca: objects.client_ca()?,
            ssh_keys: objects.ssh_keys(&cluster)?,
            pull_secret,
            trust_bundle: objects.trust_bundle(&cluster)?,
            registry_authorities: objects.registry_authorities(&cluster)?,
            registries: cluster.registries,
            proxy: cluster.proxy,
            feature_gates: cluster
                .feature_gates
                .filter(|set| set.minor == release.minor())
                .map(|set| set.gates)
                .unwrap_or_default(),
            dns_addresses: cluster.dns_addresses,
        };
        Ok(Self {
            worker,
            until: credential.expires,
            arch,
        })
    }

    pub async fn build(mut self, checksums: &Checksums, config: &str) -> anyhow::Result<Body> {
        let Worker {
            kubelet,
            cni_plugins,
            trust_bundle,
            ..
        } = &mut self.worker;
        checksums
            .fill([kubelet, cni_plugins], trust_bundle.as_deref())
            .await?;
        let Payloads { ignition, script } = self.worker.payloads(config, self.arch)?;
        Ok(Body {
            ignition: ignition.into(),
            script: script
                .map(Into::into)
                .map_err(|error| NoScript::Refused(error).into()),
        })
    }
}

/// With other values of these, a worker could not join, would let the wrong people in, or would
/// take the wrong pods.
pub fn essentials(namespace: Namespace, secret: &TokenSecret) -> [Option<Digest>; 5] {
    let objects = Objects(namespace);
    let values = [
        Ok(secret.entry(ARCH).to_vec()),
        objects
            .credential(secret)
            .map(|credential| credential.cluster.to_string().into()),
        objects.client_ca().map(Into::into),
        objects
            .cluster()
            .and_then(|cluster| Ok(serde_json::to_vec(&objects.ssh_keys(&cluster)?)?)),
        pool(secret).and_then(|pool| Ok(serde_json::to_vec(&objects.pool(&pool)?.taints)?)),
    ];
    values.map(|value| value.ok().map(|bytes| Digest::of(&[&bytes])))
}

/// The name goes into a unit, as a label's value.
fn pool(secret: &TokenSecret) -> anyhow::Result<String> {
    let pool = secret
        .object
        .annotation(NODE_POOL)
        .and_then(Subject::parse)
        .map(|pool| pool.name);
    let pool = pool.filter(|name| is_dns_name(name) && name.len() <= MAX_LABEL_BYTES);
    pool.with_context(|| {
        format!("annotation {NODE_POOL} is not NAMESPACE/NAME, with a name of at most 63 bytes")
    })
}

struct Objects<'a>(Namespace<'a>);

impl Objects<'_> {
    fn text(&self, kind: &'static Kind, name: &str, entry: &str) -> anyhow::Result<String> {
        let id = kind.named(name);
        let object: Live = self
            .0
            .get(&id)
            .with_context(|| format!("waiting for {id}"))?;
        let bytes = object
            .entry(entry)
            .with_context(|| format!("{id} has no entry {entry}"))?;
        text::decode(&bytes).with_context(|| format!("entry {entry} of {id}"))
    }

    fn settings<T: DeserializeOwned>(&self, name: &str) -> anyhow::Result<T> {
        let text = self.text(kinds::CONFIG_MAP, name, SETTINGS_ENTRY)?;
        serde_json::from_str(&text)
            .with_context(|| format!("cannot read {SETTINGS_ENTRY} of ConfigMap {name}"))
    }

    fn cluster(&self) -> anyhow::Result<ClusterSettings> {
        self.settings(ClusterSettings::CONFIG_MAP)
    }

    fn pool(&self, name: &str) -> anyhow::Result<PoolSettings> {
        self.settings(&PoolSettings::config_map(name))
    }

    fn credential(&self, token: &TokenSecret) -> anyhow::Result<Credential> {
        let is_of_pool = self.cluster()?.has_pool_credentials;
        let name = if is_of_pool {
            join::kubeconfig_of(&pool(token)?)
        } else {
            join::KUBECONFIG.into()
        };
        let text = self.text(kinds::SECRET, &name, "kubeconfig")?;
        let secret: Live = self.0.get(&kinds::SECRET.named(&name)).unwrap_or_default();
        ensure!(
            secret
                .annotation(ROTATE_JOIN)
                .is_none_or(|generation| generation == token.generation()),
            "waiting for Secret {name} and the token Secret to agree on {ROTATE_JOIN}"
        );
        Credential::read(text).with_context(|| format!("Secret {name}"))
    }

    fn certificates(&self, name: &str, entry: &str) -> anyhow::Result<String> {
        let certificates = certificates(&self.text(kinds::CONFIG_MAP, name, entry)?);
        certificates.with_context(|| {
            format!("ConfigMap {name} holds no certificates in PEM in its entry {entry}")
        })
    }

    fn client_ca(&self) -> anyhow::Result<String> {
        self.certificates("kubelet-client-ca", "ca.crt")
    }

    fn trust_bundle(&self, cluster: &ClusterSettings) -> anyhow::Result<Option<String>> {
        let additional =
            Some("user-ca-bundle").filter(|name| self.0.has(&kinds::CONFIG_MAP.named(*name)));
        let names = BTreeSet::from_iter(
            additional
                .into_iter()
                .chain(cluster.proxy_authorities.as_deref()),
        );
        let bundle: String = names
            .iter()
            .map(|name| self.certificates(name, "ca-bundle.crt"))
            .collect::<Result<_, _>>()?;
        Ok(Some(bundle).filter(|bundle| !bundle.is_empty()))
    }

    /// An entry's name cannot hold the colon before a port, so it has two dots there.
    fn registry_authorities(&self, cluster: &ClusterSettings) -> anyhow::Result<PemByHost> {
        let Some(name) = &cluster.registry_authorities else {
            return Ok(BTreeMap::new());
        };
        let id = kinds::CONFIG_MAP.named(name);
        let entries = self
            .0
            .get::<()>(&id)
            .with_context(|| format!("waiting for {id}"))?
            .data();
        let of_host = |entry: &String| {
            Ok((
                entry.to_ascii_lowercase().replacen("..", ":", 1),
                self.certificates(name, entry)?,
            ))
        };
        entries.keys().map(of_host).collect()
    }

    fn ssh_keys(&self, cluster: &ClusterSettings) -> anyhow::Result<BTreeSet<String>> {
        let Some(name) = &cluster.ssh_key_secret else {
            return Ok(BTreeSet::new());
        };
        let text = self.text(kinds::SECRET, name, "id_rsa.pub")?;
        ensure!(
            !text.contains("PRIVATE KEY-----"),
            "entry id_rsa.pub of Secret {name} is a private key"
        );
        Ok(text
            .lines()
            .map(str::trim)
            .filter(|key| !key.is_empty() && !key.starts_with('#'))
            .map(Into::into)
            .collect())
    }

    fn pull_secret(&self, cluster: &ClusterSettings) -> anyhow::Result<Option<String>> {
        cluster
            .pull_secret
            .as_ref()
            .map(|name| self.text(kinds::SECRET, name, hostplane_api::PULL_SECRET_ENTRY))
            .transpose()
    }
}

/// Nothing but the certificates: Ignition stops at a comment that follows the last one, and a key
/// that has strayed into a bundle must not reach a file that everyone can read.
fn certificates(text: &str) -> Option<String> {
    let mut blocks = pem::parse_many(text).ok()?;
    blocks.retain(|block| block.tag() == "CERTIFICATE");
    let style = EncodeConfig::new().set_line_ending(LineEnding::LF);
    (!blocks.is_empty()).then(|| {
        blocks
            .iter()
            .map(|block| pem::encode_config(block, style))
            .collect()
    })
}
