//! `kas-bootstrap`

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use hostplane_api::hosted_cluster::{UpdateState, VersionUpdate};
use hostplane_api::views::read;
use hostplane_runtime::{signals, yaml};
use http::Method;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::api::Api;

const API_VERSIONS: [&str; 3] = [
    "config.openshift.io/v1",
    "apiextensions.k8s.io/v1",
    "rbac.authorization.k8s.io/v1",
];
const FEATURE_GATE: &str = "/apis/config.openshift.io/v1/featuregates/cluster";
const CLUSTER_VERSION: &str = "/apis/config.openshift.io/v1/clusterversions/version";
/// The API server beside it starts at the same time, and can take minutes.
const START_LIMIT: Duration = Duration::from_mins(3);
const GATES_LIMIT: Duration = Duration::from_secs(50);

/// Give a new OpenShift API server its first objects, and publish its feature gates
#[derive(clap::Args)]
pub struct Flags {
    /// The folder of manifests, with 99_feature-gate.yaml
    #[arg(
        long,
        value_name = "FOLDER",
        default_value = "",
        hide_default_value = true
    )]
    resources_path: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Header {
    api_version: String,
    kind: String,
    metadata: Name,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Name {
    name: String,
    namespace: String,
}

/// What discovery says of one version of a group.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Served {
    resources: Vec<Resource>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Resource {
    name: String,
    kind: String,
    namespaced: bool,
}

/// It is also the patch of its status, which holds only for the version that was read.
#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct FeatureGate {
    metadata: Revision,
    status: FeatureGateStatus,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct Revision {
    resource_version: Option<String>,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct FeatureGateStatus {
    /// The gates of each version, which are passed on unread.
    feature_gates: Vec<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Versioned {
    version: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ClusterVersion {
    status: Versions,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Versions {
    desired: VersionUpdate,
    /// Newest first.
    history: Vec<VersionUpdate>,
}

pub fn run(flags: Flags) -> anyhow::Result<()> {
    ensure!(
        !flags.resources_path.is_empty(),
        "--resources-path is required"
    );
    let folder = Path::new(&flags.resources_path);
    let objects: Vec<_> = manifests(folder)?
        .iter()
        .map(|file| object_in(file))
        .collect::<Result<_, _>>()?;
    let file = folder.join("99_feature-gate.yaml");
    let rendered = read::<FeatureGate>(&object_in(&file)?).status.feature_gates;
    ensure!(
        !rendered.is_empty(),
        "{}: status.featureGates is empty",
        file.display()
    );

    hostplane_runtime::block_on(signals::until_terminated(async {
        let api = Api::connect("kas-bootstrap").await?;
        crate::persist("create the first objects", START_LIMIT, async || {
            create_missing(&api, &objects).await
        })
        .await?;
        crate::persist("publish the feature gates", GATES_LIMIT, async || {
            publish(&api, &rendered).await
        })
        .await?;
        tracing::info!("done; staying, since the pod would start this container again");
        std::future::pending().await
    }))
}

/// In the order of their paths. A link to a folder is not followed, so the walk ends.
fn manifests(folder: &Path) -> anyhow::Result<Vec<PathBuf>> {
    let entries = std::fs::read_dir(folder).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let mut files = Vec::new();
    for entry in entries.with_context(|| format!("cannot read the folder {}", folder.display()))? {
        if entry.file_type()?.is_dir() {
            files.append(&mut manifests(&entry.path())?);
        } else if entry
            .path()
            .extension()
            .is_some_and(|extension| extension == "yaml")
        {
            files.push(entry.path());
        }
    }
    files.sort();
    Ok(files)
}

fn object_in(file: &Path) -> anyhow::Result<Value> {
    let is_safe = |name: &str| {
        name.chars()
            .all(|c| c.is_ascii_alphanumeric() || "-.:_".contains(c))
    };
    let object = |text: &str| {
        let Ok([object]) = <[Value; 1]>::try_from(yaml::documents(text)?) else {
            bail!("expected one object")
        };
        let Header {
            api_version,
            metadata: Name { name, namespace },
            ..
        } = read(&object);
        ensure!(
            API_VERSIONS.contains(&&*api_version),
            "apiVersion: expected {}",
            API_VERSIONS.join(" or ")
        );
        let has_name = !name.is_empty() && is_safe(&name) && is_safe(&namespace);
        ensure!(has_name, "metadata: expected a name");
        Ok(object)
    };
    object(&crate::read(file)?).with_context(|| file.display().to_string())
}

/// What exists is cluster-version-operator's to update.
async fn create_missing(api: &Api, objects: &[Value]) -> anyhow::Result<()> {
    for object in objects {
        let header: Header = read(object);
        let (collection, name) = (collection_of(api, &header).await?, &*header.metadata.name);
        if api.get(&format!("{collection}/{name}")).await?.is_none() {
            api.write(Method::POST, &collection, object).await?;
            tracing::info!(kind = &*header.kind, name, "created");
        }
    }
    Ok(())
}

async fn collection_of(api: &Api, object: &Header) -> anyhow::Result<String> {
    let group = format!("/apis/{}", object.api_version);
    let Served { resources } = read(&api.get(&group).await?.unwrap_or_default());
    let is_it = |resource: &Resource| resource.kind == object.kind && !resource.name.contains('/');
    let Resource {
        name, namespaced, ..
    } = resources
        .into_iter()
        .find(is_it)
        .with_context(|| format!("the API server does not serve {:?} yet", object.kind))?;
    Ok(match namespaced {
        true => format!("{group}/namespaces/{}/{name}", object.metadata.namespace),
        false => format!("{group}/{name}"),
    })
}

/// Operators of the version before still read their own entry while an update is under way.
async fn publish(api: &Api, rendered: &[Value]) -> anyhow::Result<()> {
    let live = api
        .get(FEATURE_GATE)
        .await?
        .context("FeatureGate cluster does not exist")?;
    let mut gate: FeatureGate = read(&live);
    let cluster_version = api.get(CLUSTER_VERSION).await.ok().flatten();
    let cluster_version = cluster_version.as_ref().map(read::<ClusterVersion>);
    let version_of = |entry: &Value| read::<Versioned>(entry).version;
    let is_kept = |entry: &&Value| {
        let version = version_of(entry);
        rendered.iter().all(|ours| version_of(ours) != version)
            && cluster_version
                .as_ref()
                .is_none_or(|known| is_in_use(&known.status, &version))
    };
    let present = &mut gate.status.feature_gates;
    let wanted = rendered.iter().chain(present.iter().filter(is_kept));
    let wanted = Vec::from_iter(wanted.cloned().map(hostplane_api::without_nulls));
    if wanted == *present {
        return Ok(());
    }
    *present = wanted;
    let patch = hostplane_engine::to_json(&gate);
    api.write(Method::PATCH, &format!("{FEATURE_GATE}/status"), &patch)
        .await
}

/// The desired version is, and so is each back to the last update that was completed.
fn is_in_use(status: &Versions, version: &str) -> bool {
    let recent = status
        .history
        .split_inclusive(|update| update.state == UpdateState::Completed)
        .next();
    recent
        .into_iter()
        .flatten()
        .chain([&status.desired])
        .any(|update| update.version == version)
}
