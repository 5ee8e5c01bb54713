//! What must hold in the cluster, once its API server answers.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use hostplane_runtime::describe;
use jiff::{SignedDuration, Timestamp};
use kube::Client;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use url::form_urlencoded::byte_serialize;

const READ_TIMEOUT: Duration = Duration::from_secs(10);
/// A pod that has been terminating for this long is on a lost node, and holds nothing up.
const ABANDONED_AFTER: SignedDuration = SignedDuration::from_mins(10);

pub enum Check {
    Served {
        api_version: String,
        kinds: BTreeSet<String>,
    },
    InfrastructureNamed,
    /// An empty namespace means all of them.
    PodsGone {
        namespace: String,
        selector: String,
    },
    ClusterRoleBinding(String),
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ResourceList {
    resources: Option<Vec<Resource>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Resource {
    kind: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Infrastructure {
    status: InfrastructureStatus,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct InfrastructureStatus {
    infrastructure_name: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PodList {
    items: Option<Vec<Pod>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Pod {
    metadata: Metadata,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    deletion_timestamp: Option<Timestamp>,
}

impl Check {
    /// The error says what is still awaited.
    pub async fn run(&self, client: &Client) -> anyhow::Result<()> {
        match self {
            Self::Served { api_version, kinds } => {
                let root = if api_version.contains('/') {
                    "apis"
                } else {
                    "api"
                };
                let list: ResourceList = read(client, &format!("/{root}/{api_version}"))
                    .await?
                    .unwrap_or_default();
                let is_served = |kind: &str| {
                    list.resources
                        .iter()
                        .flatten()
                        .any(|served| served.kind == kind)
                };
                let missing: Vec<_> = kinds
                    .iter()
                    .map(String::as_str)
                    .filter(|kind| !is_served(kind))
                    .collect();
                ensure!(
                    missing.is_empty(),
                    "{api_version} does not serve {}",
                    missing.join(", ")
                );
            }
            Self::InfrastructureNamed => {
                let object = read(
                    client,
                    "/apis/config.openshift.io/v1/infrastructures/cluster",
                )
                .await?;
                let object: Infrastructure =
                    object.context("Infrastructure cluster does not exist")?;
                ensure!(
                    !object.status.infrastructure_name.is_empty(),
                    "Infrastructure cluster has no status.infrastructureName"
                );
            }
            Self::PodsGone {
                namespace,
                selector,
            } => {
                let scope = if namespace.is_empty() {
                    String::new()
                } else {
                    format!("/namespaces/{namespace}")
                };
                let path = format!("/api/v1{scope}/pods?labelSelector={}", escape(selector));
                let list: PodList = read(client, &path).await?.unwrap_or_default();
                let now = Timestamp::now();
                let remaining = list
                    .items
                    .iter()
                    .flatten()
                    .filter(|pod| !is_abandoned(pod, now))
                    .count();
                ensure!(
                    remaining == 0,
                    "pods labelled {selector} remain: {remaining}"
                );
            }
            Self::ClusterRoleBinding(name) => {
                let path = format!(
                    "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/{}",
                    escape(name)
                );
                ensure!(
                    read::<IgnoredAny>(client, &path).await?.is_some(),
                    "ClusterRoleBinding {name} does not exist"
                );
            }
        }
        Ok(())
    }
}

fn is_abandoned(pod: &Pod, now: Timestamp) -> bool {
    let deleted = pod.metadata.deletion_timestamp;
    deleted.is_some_and(|deleted| now.duration_since(deleted) >= ABANDONED_AFTER)
}

fn escape(text: &str) -> String {
    byte_serialize(text.as_bytes())
        .collect::<String>()
        .replace('+', "%20")
}

async fn read<T: DeserializeOwned>(client: &Client, path: &str) -> anyhow::Result<Option<T>> {
    let request = client.request(http::Request::get(path).body(Vec::new())?);
    let reason = match tokio::time::timeout(READ_TIMEOUT, request).await {
        Ok(Ok(value)) => return Ok(Some(value)),
        Ok(Err(kube::Error::Api(status))) if status.code == 404 => return Ok(None),
        Ok(Err(kube::Error::Api(status))) => status.message,
        Ok(Err(error)) => describe(&error),
        Err(_) => format!("no answer within {READ_TIMEOUT:?}"),
    };
    Err(anyhow!("GET {path}: {reason}"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_pod_counts_as_gone_ten_minutes_after_its_deletion() {
        let pod = json!({ "metadata": { "deletionTimestamp": "2026-01-01T00:00:00Z" } });
        let pod = Pod::deserialize(pod).unwrap();
        assert!(!is_abandoned(&pod, "2026-01-01T00:09:59Z".parse().unwrap()));
        assert!(is_abandoned(&pod, "2026-01-01T00:10:00Z".parse().unwrap()));
        let alive = Pod::deserialize(json!({ "metadata": {} })).unwrap();
        assert!(!is_abandoned(&alive, Timestamp::MAX));
    }
}
