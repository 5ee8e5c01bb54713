//! What the operator learns once, from its environment and its own pod.

use anyhow::Context;
use hostplane_api::views::Labels;
use hostplane_engine::{Cluster, kinds};
use hostplane_objects::k8s;
use hostplane_runtime::flags::variable;
use serde::Deserialize;
use serde_json::{Map, Value};

pub struct Settings {
    pub namespace: String,
    pub is_openshift: bool,
    /// JSON.
    pub os_images: Option<String>,
    pub(crate) must_gather_images: String,
    pub(crate) images: Images,
    pub(crate) service_account: String,
    pub(crate) proxy: Vec<(&'static str, String)>,
    pub(crate) distribution: Option<Distribution>,
    pub(crate) control_plane_timeout: String,
    pub(crate) own_pod: Inherited,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct OwnPod {
    spec: Inherited,
}

/// What the installer's pods take from the operator's own.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Inherited {
    pub image_pull_secrets: Vec<k8s::LocalObjectReference>,
    pub node_selector: Option<Labels>,
    pub tolerations: Option<Vec<k8s::Toleration>>,
}

pub struct Images {
    pub service: String,
    pub image_service: String,
    pub database: String,
    pub agent: String,
    pub controller: String,
    pub installer: String,
}

/// The product that the installer came with, as it reports it.
#[derive(Clone)]
pub struct Distribution {
    pub name: String,
    pub version: String,
}

impl Settings {
    pub fn from_environment(namespace: String) -> anyhow::Result<Self> {
        let text = |name: &str| variable(name, str::parse::<String>);
        let or = |name, usual: &str| anyhow::Ok(text(name)?.unwrap_or_else(|| usual.into()));
        let image = |name, usual| {
            or(
                name,
                &format!("quay.io/edge-infrastructure/assisted-{usual}:latest"),
            )
        };
        let mut proxy = Vec::new();
        for name in ["HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"] {
            proxy.extend(text(name)?.map(|value| (name, value)));
        }
        let distribution = text("DEPLOYMENT_TYPE")?.zip(text("DEPLOYMENT_VERSION")?);
        Ok(Self {
            namespace,
            is_openshift: false,
            os_images: variable("OS_IMAGES", list_of_objects)?,
            must_gather_images: or("MUST_GATHER_IMAGES", "")?,
            images: Images {
                service: image("SERVICE_IMAGE", "service")?,
                image_service: image("IMAGE_SERVICE_IMAGE", "image-service")?,
                database: or("DATABASE_IMAGE", "quay.io/sclorg/postgresql-16-c9s:latest")?,
                agent: image("AGENT_IMAGE", "installer-agent")?,
                controller: image("CONTROLLER_IMAGE", "installer-controller")?,
                installer: image("INSTALLER_IMAGE", "installer")?,
            },
            service_account: or("SERVICE_ACCOUNT_NAME", "default")?,
            proxy,
            distribution: distribution.map(|(name, version)| Distribution { name, version }),
            control_plane_timeout: or("HOST_STAGE_WAITING_FOR_CONTROL_PLANE_TIMEOUT", "90m")?,
            own_pod: Inherited::default(),
        })
    }

    pub async fn discover(&mut self, cluster: &Cluster, pod: Option<&str>) -> anyhow::Result<()> {
        self.is_openshift = cluster
            .serves(kinds::CLUSTER_VERSION)
            .await
            .context("cannot tell whether this is OpenShift")?;
        if let Some(name) = pod {
            let pod = cluster
                .namespace(&self.namespace)
                .fetch::<OwnPod>(&kinds::POD.named(name))
                .await;
            let pod = pod.with_context(|| format!("POD_NAME: cannot read pod {name}"))?;
            let pod = pod.with_context(|| {
                format!(
                    "POD_NAME: there is no pod {name} in namespace {}",
                    self.namespace
                )
            })?;
            self.own_pod = pod.into_view().spec;
        }
        Ok(())
    }
}

fn list_of_objects(text: &str) -> anyhow::Result<String> {
    serde_json::from_str::<Vec<Map<String, Value>>>(text)
        .context("expected a JSON list of objects")?;
    Ok(text.into())
}
