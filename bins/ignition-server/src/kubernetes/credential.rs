//! The kubeconfig with which a kubelet asks for its own certificate.

use anyhow::Context;
use base64::prelude::{BASE64_STANDARD, Engine};
use hostplane_api::views;
use hostplane_runtime::yaml;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

pub struct Credential {
    pub kubeconfig: String,
    /// The API server's address and authority.
    pub cluster: Value,
    pub expires: Timestamp,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Kubeconfig {
    clusters: Vec<NamedCluster>,
    users: Vec<NamedUser>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct NamedCluster {
    cluster: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct NamedUser {
    user: User,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct User {
    #[serde(rename = "client-certificate-data")]
    client_certificate_data: String,
}

impl Credential {
    pub fn read(kubeconfig: String) -> anyhow::Result<Self> {
        // The parser's message could quote the key.
        let config = yaml::documents(&kubeconfig)
            .ok()
            .and_then(|mut documents| documents.pop());
        let Kubeconfig { clusters, users } =
            views::read(&config.context("the kubeconfig is not YAML")?);
        let user = users.into_iter().next().unwrap_or_default().user;
        let certificate = BASE64_STANDARD.decode(user.client_certificate_data);
        let expires =
            hostplane_pki::expiry(&String::from_utf8_lossy(&certificate.unwrap_or_default()));
        Ok(Self {
            expires: expires.context("the kubeconfig's client-certificate-data")?,
            cluster: clusters.into_iter().next().unwrap_or_default().cluster,
            kubeconfig,
        })
    }
}
