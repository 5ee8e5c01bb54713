//! Where the kubeconfig of the issuing cluster comes from.

use std::path::Path;

use anyhow::Context;
use base64::prelude::{BASE64_STANDARD, Engine};
use hostplane_runtime::kube_client;
use kube::Client;
use serde::Deserialize;

use crate::api;

const USER_AGENT: &str = "token-minter";

pub enum Credentials<'a> {
    File(&'a Path),
    /// In the pod's own cluster.
    Secret {
        namespace: &'a str,
        name: &'a str,
    },
}

impl Credentials<'_> {
    /// Reads them anew, since they may have been rotated.
    pub async fn client(&self) -> anyhow::Result<Client> {
        match self {
            Self::File(path) => kube_client::from_file(path, USER_AGENT).await,
            Self::Secret { namespace, name } => {
                from_secret(namespace, name).await.with_context(|| {
                    format!("cannot load the kubeconfig in Secret {namespace}/{name}")
                })
            }
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Secret {
    data: Entries,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Entries {
    kubeconfig: Option<String>,
}

async fn from_secret(namespace: &str, name: &str) -> anyhow::Result<Client> {
    let own_cluster = kube_client::own_cluster(USER_AGENT).await?;
    let secret = api::get(
        &own_cluster,
        &format!("/api/v1/namespaces/{namespace}/secrets/{name}"),
    )
    .await?;
    // serde's error could quote the Secret.
    let entries = Secret::deserialize(secret).unwrap_or_default().data;
    let encoded = entries
        .kubeconfig
        .context("it has no entry named kubeconfig")?;
    let text = BASE64_STANDARD
        .decode(encoded)
        .ok()
        .and_then(|bytes| String::from_utf8(bytes).ok());
    kube_client::from_yaml(&text.context("it is not text")?, USER_AGENT).await
}
