//! The hosted cluster that `up` creates.

use anyhow::Context;
use hostplane_api::control_plane::{PublishedService, ServiceName};
use hostplane_api::hosted_cluster::{ReleaseImage, control_plane_namespace};
use hostplane_api::upkeep::PINNED_IMAGE;
use hostplane_api::views::read;
use hostplane_engine::{Blocked, Kind, Manifest, Patch, kinds, to_json};
use hostplane_runtime::yaml;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::hosted::HostedCluster;
use crate::images::Images;
use crate::kubectl::Kubectl;
use crate::management::Published;
use crate::network::MANAGEMENT;
use crate::operator;
use crate::progress::starting;
use crate::views::{Object, Workload};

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

/// The part of the HostedCluster's spec that is read and changed.
#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
struct Services {
    services: Vec<PublishedService>,
}

#[derive(Serialize)]
struct Release {
    release: ReleaseImage,
}

fn of_kind<'a>(objects: &'a mut [Value], kind: &Kind) -> anyhow::Result<&'a mut Value> {
    let is_it = |object: &&mut Value| read::<Object<(), ()>>(object).kind == kind.name;
    let found = objects.iter_mut().find(is_it);
    found.with_context(|| format!("{MANIFEST} has no {}", kind.name))
}

fn services(objects: &mut [Value]) -> anyhow::Result<Services> {
    let cluster = of_kind(objects, kinds::HOSTED_CLUSTER)?;
    Ok(read::<Object<Services, ()>>(cluster).spec)
}

fn in_control_plane() -> String {
    format!("--namespace={}", control_plane_namespace(NAMESPACE, NAME))
}

pub fn published() -> anyhow::Result<Published> {
    let node_port = services(&mut manifest()?)?
        .services
        .into_iter()
        .find(|entry| entry.service == ServiceName::ApiServer)
        .and_then(|entry| entry.strategy.node_port?.port)
        .with_context(|| format!("{MANIFEST} gives the API server no node port"))?;
    Ok(Published {
        cluster: NAME,
        node_port,
    })
}

/// Server-side apply leaves alone what the operator and the user have added since the last time.
pub fn create(kubectl: &Kubectl, images: &Images) -> anyhow::Result<()> {
    let mut objects = manifest()?;
    let mut published = services(&mut objects)?;
    for entry in &mut published.services {
        if let Some(node_port) = &mut entry.strategy.node_port {
            node_port.address = MANAGEMENT.to_string();
        }
    }
    let release = ReleaseImage {
        image: images.api_server.to_string(),
    };
    let of_pool = Patch::new().spec(&Release { release });
    // Without the pin, the operator would keep the pods on the build that first made them.
    let of_cluster = of_pool
        .clone()
        .spec(&published)
        .annotation(PINNED_IMAGE, images.hostplane.to_string().as_str());
    for (kind, changes) in [
        (kinds::HOSTED_CLUSTER, of_cluster),
        (kinds::NODE_POOL, of_pool),
    ] {
        let object = of_kind(&mut objects, kind)?;
        *object = Manifest::of(kind, NAME, object).set(changes).body;
    }
    kubectl
        .apply(NAME, &objects)
        .context("cannot create the hosted cluster")
}

pub fn find(management: &Kubectl) -> anyhow::Result<HostedCluster<'_>> {
    HostedCluster::named(management, NAMESPACE, NAME)
}

/// Whether every component runs as last specified.
pub fn is_rolled_out(management: &Kubectl) -> Result<(), Blocked> {
    management.rolled_out(&[&in_control_plane(), "deployments,statefulsets"])
}

/// Whether each add-on that the cluster asks for is there, and runs as last specified.
pub fn add_ons_run(management: &Kubectl, hosted: &Kubectl) -> Result<(), Blocked> {
    let settings = find(management)?.settings()?;
    let wanted: Vec<_> = settings.add_ons.keys().map(to_json).collect();
    let workloads =
        hosted.list::<Workload>(&["--namespace=kube-system", "deployments,daemonsets"])?;
    let runs = |name: &str| {
        workloads
            .iter()
            .any(|one| one.metadata.name == name && one.is_rolled_out())
    };
    starting(
        wanted
            .iter()
            .filter_map(Value::as_str)
            .filter(|name| !runs(name)),
    )
}

/// The state of the control plane and of the operator, for an error message.
pub fn diagnosis(management: &Kubectl) -> String {
    management.diagnosis(&control_plane_namespace(NAMESPACE, NAME))
        + &operator::diagnosis(management)
}
