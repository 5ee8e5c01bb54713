//! The hosted cluster that `up` creates.

use anyhow::Context;
use hostplane_api::hosted_cluster::control_plane_namespace;
use hostplane_api::workers::{ClusterSettings, SETTINGS_ENTRY};
use hostplane_runtime::yaml;
use serde_json::Value;

use crate::hosted::HostedCluster;
use crate::images::Images;
use crate::kubectl::{self, Kubectl};
use crate::management::Published;
use crate::network::MANAGEMENT;
use crate::operator;
use crate::progress::Check;

pub const NAME: &str = "example";
pub const NAMESPACE: &str = "clusters";
const MANIFEST: &str = "examples/cluster.yaml";

fn manifest() -> anyhow::Result<Vec<Value>> {
    let (_, text) = operator::DEPLOY
        .iter()
        .find(|(name, _)| *name == MANIFEST)
        .context("the example is not built in")?;
    yaml::documents(text)
}

fn of_kind<'a>(objects: &'a mut [Value], kind: &str) -> anyhow::Result<&'a mut Value> {
    let found = objects.iter_mut().find(|object| object["kind"] == kind);
    found.with_context(|| format!("{MANIFEST} has no {kind}"))
}

fn in_control_plane() -> String {
    format!("--namespace={}", control_plane_namespace(NAMESPACE, NAME))
}

pub fn published() -> anyhow::Result<Published> {
    let mut objects = manifest()?;
    let mut services = of_kind(&mut objects, "HostedCluster")?["spec"]["services"]
        .as_array()
        .into_iter()
        .flatten();
    let node_port = services
        .find(|entry| entry["service"] == "APIServer")
        .and_then(|entry| {
            entry["servicePublishingStrategy"]["nodePort"]["port"]
                .as_u64()?
                .try_into()
                .ok()
        })
        .with_context(|| format!("{MANIFEST} gives the API server no node port"))?;
    Ok(Published {
        cluster: NAME,
        node_port,
    })
}

/// Server-side apply leaves alone what the operator and the user have added since the last time.
pub fn create(kubectl: &Kubectl, images: &Images) -> anyhow::Result<()> {
    let mut objects = manifest()?;
    for kind in ["HostedCluster", "NodePool"] {
        of_kind(&mut objects, kind)?["spec"]["release"]["image"] =
            images.api_server.to_string().into();
    }
    let cluster = of_kind(&mut objects, "HostedCluster")?;
    // The operator would keep the pods on the build that first made them.
    cluster["metadata"]["annotations"]["hostplane.dev/image"] = images.hostplane.to_string().into();
    for service in cluster["spec"]["services"]
        .as_array_mut()
        .into_iter()
        .flatten()
    {
        if let Some(address) = service.pointer_mut("/servicePublishingStrategy/nodePort/address") {
            *address = MANAGEMENT.to_string().into();
        }
    }
    kubectl
        .apply(NAME, &objects)
        .context("cannot create the hosted cluster")
}

pub fn find(management: &Kubectl) -> anyhow::Result<HostedCluster<'_>> {
    HostedCluster::named(management, NAMESPACE, NAME)
}

/// Whether every component runs as last specified.
pub fn is_rolled_out(management: &Kubectl) -> anyhow::Result<Check> {
    management.rolled_out(&[&in_control_plane(), "deployments,statefulsets"])
}

/// Whether each add-on that the cluster asks for is there, and runs as last specified.
pub fn add_ons_run(management: &Kubectl, hosted: &Kubectl) -> anyhow::Result<Check> {
    let settings = management.get(&[
        &in_control_plane(),
        "configmap",
        ClusterSettings::CONFIG_MAP,
    ])?;
    let settings: ClusterSettings = serde_json::from_str(
        settings["data"][SETTINGS_ENTRY]
            .as_str()
            .unwrap_or_default(),
    )?;
    let wanted = serde_json::to_value(settings.add_ons.keys().collect::<Vec<_>>())?;
    let workloads = hosted.list(&["--namespace=kube-system", "deployments,daemonsets"])?;
    let runs = |name: &str| {
        workloads.iter().any(|workload| {
            workload["metadata"]["name"] == name && kubectl::is_rolled_out(workload)
        })
    };
    let names = wanted
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_str);
    Ok(Check::starting(names.filter(|name| !runs(name))))
}

/// The state of the control plane and of the operator, for an error message.
pub fn diagnosis(management: &Kubectl) -> String {
    management.diagnosis(&control_plane_namespace(NAMESPACE, NAME))
        + &operator::diagnosis(management)
}
