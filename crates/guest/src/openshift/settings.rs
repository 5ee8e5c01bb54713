//! The flags and variables that count only for OpenShift.

use std::path::PathBuf;

use anyhow::{Context as _, anyhow};
use hostplane_api::control_plane::{Endpoint, PlatformKind};
use hostplane_engine::{Cluster, Live};
use hostplane_release::registry::{Mirrors, Registry};
use hostplane_runtime::flags::{Pairs, variable};
use hostplane_runtime::kube_client;

use crate::names::USER_AGENT;
use crate::options::Options;
use crate::views::ClusterSpec;

pub struct Settings {
    pub platform: PlatformKind,
    /// In PEM. Empty without the flag, as is the next.
    pub root_ca: String,
    pub cluster_signer_ca: String,
    pub konnectivity: Endpoint,
    pub oauth: Endpoint,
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
            konnectivity: Endpoint::default(),
            oauth: Endpoint::default(),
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
        options: &Options,
        management: &Cluster,
        control_plane: &Live,
    ) -> anyhow::Result<Self> {
        let given = &options.openshift;
        let text = |name| variable(name, str::parse::<String>);
        let mut mirrors = Mirrors::from_environment();
        mirrors.extend(Pairs::merge(&given.registry_overrides));
        let kubevirt_infra = match &given.kubevirt_kubeconfig {
            Some(path) => {
                Some(management.afresh_through(kube_client::from_file(path, USER_AGENT).await?))
            }
            None => None,
        };
        let spec = ClusterSpec::of(control_plane);
        Ok(Self {
            platform: serde_json::from_value(given.platform.as_str().into())
                .context("--platform-type")?,
            root_ca: file("--initial-ca-file", &given.root_ca_file)?,
            cluster_signer_ca: file("--cluster-signer-ca-file", &given.cluster_signer_ca_file)?,
            konnectivity: address("konnectivity", &given.konnectivity)?,
            oauth: address("oauth", &given.oauth)?,
            release_version: text("OPENSHIFT_RELEASE_VERSION")?.unwrap_or("0.0.1-snapshot".into()),
            kubernetes_version: text("KUBERNETES_VERSION")?
                .unwrap_or("0.0.1-snapshot-kubernetes".into()),
            registry: Registry::new(mirrors),
            kubevirt_infra,
            kubevirt_namespace: spec
                .kubevirt_namespace()
                .unwrap_or(&options.namespace)
                .into(),

            own_image: text("HOSTED_CLUSTER_CONFIG_OPERATOR_IMAGE")?,
            tags_size: text("ENABLE_SIZE_TAGGING")?.is_some_and(|value| value == "1"),
        })
    }
}

fn file(flag: &str, path: &Option<PathBuf>) -> anyhow::Result<String> {
    let Some(path) = path else {
        return Ok(String::new());
    };
    std::fs::read_to_string(path).with_context(|| format!("{flag}: cannot read {}", path.display()))
}

fn address(flag: &str, (host, number): &(String, i32)) -> anyhow::Result<Endpoint> {
    let port = u16::try_from(*number).map_err(|_| anyhow!("--{flag}-port: {number} is no port"))?;
    Ok(Endpoint {
        host: host.clone(),
        port,
    })
}
