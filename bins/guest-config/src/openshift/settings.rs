//! The flags and variables that count only for OpenShift.

use std::path::Path;

use anyhow::{Context as _, anyhow};
use hostplane_api::control_plane::PlatformKind;
use hostplane_engine::{Cluster, Metrics};
use hostplane_release::registry::{Mirrors, Registry};
use hostplane_runtime::flags::{Pairs, variable};
use hostplane_runtime::kube_client;
use serde_json::Value;

use crate::{Flags, USER_AGENT};

#[derive(Default)]
pub struct Address {
    pub host: String,
    pub port: u16,
}

pub struct Settings {
    pub platform: PlatformKind,
    /// In PEM. Empty without the flag, as is the next.
    pub root_ca: String,
    pub cluster_signer_ca: String,
    pub konnectivity: Address,
    pub oauth: Address,
    pub release_version: String,
    pub kubernetes_version: String,
    /// It asks the mirrors of `OPENSHIFT_IMG_OVERRIDES` and `--registry-overrides`.
    pub registry: Registry,
    /// Where KubeVirt's virtual machines are, if not in the management cluster. Its cache is empty.
    pub kubevirt_infra: Option<Cluster>,
    pub kubevirt_namespace: String,
    pub own_image: Option<String>,
    pub tags_size: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            platform: PlatformKind::None,
            root_ca: String::new(),
            cluster_signer_ca: String::new(),
            konnectivity: Address::default(),
            oauth: Address::default(),
            release_version: String::new(),
            kubernetes_version: String::new(),
            registry: Registry::new(Mirrors::default()),
            kubevirt_infra: None,
            kubevirt_namespace: String::new(),
            own_image: None,
            tags_size: false,
        }
    }
}

impl Settings {
    pub async fn read(
        flags: &Flags,
        metrics: &Metrics,
        control_plane: &Value,
    ) -> anyhow::Result<Self> {
        let (given, platform) = (&flags.for_openshift, flags.platform_type.as_str());
        let text = |name| variable(name, str::parse::<String>);
        let mut mirrors = Mirrors::from_environment();
        mirrors.extend(Pairs::merge(&given.registry_overrides));
        let kubevirt_infra = match path(&given.kubevirt_infra_kubeconfig) {
            Some(path) => Some(Cluster::new(
                kube_client::from_file(path, USER_AGENT).await?,
                metrics.clone(),
            )),
            None => None,
        };
        let external =
            control_plane["spec"]["platform"]["kubevirt"]["credentials"]["infraNamespace"].as_str();
        Ok(Self {
            platform: serde_json::from_value(platform.into()).context("--platform-type")?,
            root_ca: file("--initial-ca-file", &given.initial_ca_file)?,
            cluster_signer_ca: file("--cluster-signer-ca-file", &given.cluster_signer_ca_file)?,
            konnectivity: address(
                "konnectivity",
                &given.konnectivity_address,
                given.konnectivity_port,
            )?,
            oauth: address("oauth", &given.oauth_address, given.oauth_port)?,
            release_version: text("OPENSHIFT_RELEASE_VERSION")?.unwrap_or("0.0.1-snapshot".into()),
            kubernetes_version: text("KUBERNETES_VERSION")?
                .unwrap_or("0.0.1-snapshot-kubernetes".into()),
            registry: Registry::new(mirrors),
            kubevirt_infra,
            kubevirt_namespace: external.unwrap_or(&flags.namespace).into(),

            own_image: text("HOSTED_CLUSTER_CONFIG_OPERATOR_IMAGE")?,
            tags_size: text("ENABLE_SIZE_TAGGING")?.is_some_and(|value| value == "1"),
        })
    }
}

fn path(flag: &Option<String>) -> Option<&Path> {
    flag.as_deref()
        .filter(|path| !path.is_empty())
        .map(Path::new)
}

fn file(name: &str, flag: &Option<String>) -> anyhow::Result<String> {
    let Some(path) = path(flag) else {
        return Ok(String::new());
    };
    std::fs::read_to_string(path).with_context(|| format!("{name}: cannot read {}", path.display()))
}

fn address(name: &str, host: &Option<String>, port: Option<i32>) -> anyhow::Result<Address> {
    let number = port.unwrap_or_default();
    let port = number
        .try_into()
        .map_err(|_| anyhow!("--{name}-port: {number} is no port"))?;
    Ok(Address {
        host: host.clone().unwrap_or_default(),
        port,
    })
}
