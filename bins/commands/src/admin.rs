//! What a cluster's admin kubeconfig holds.

use anyhow::{Context, anyhow};
use base64::prelude::{BASE64_STANDARD, Engine};
use hostplane_engine::Live;
use kube::config::Kubeconfig;
use secrecy::ExposeSecret;

use crate::management::Management;
use crate::state::State;
use crate::views::Cluster;

/// A cluster's owner can write the Secret. So only these fields are taken from it, and none that
/// would run a program on the machine of whoever asks. Not `Debug`, so that it cannot reach an error.
#[derive(PartialEq, Eq)]
pub struct Admin {
    pub server: String,
    /// The cluster's own comes first.
    pub authorities: Vec<u8>,
    pub certificate: Vec<u8>,
    pub key: Vec<u8>,
}

impl Admin {
    pub async fn read(management: &Management, hosted: &Live) -> anyhow::Result<Self> {
        let secret = hosted.view::<Cluster>().status.kubeconfig;
        let secret = secret.with_context(|| {
            let why = State::of_cluster(hosted).message;
            format!("cluster {} has no kubeconfig yet: {why}", hosted.name())
        })?;
        let text = management
            .secret_entry(&management.namespace, &secret.name, "kubeconfig")
            .await?;
        // The parser's message may quote the key.
        Self::parse(&text)
            .ok_or_else(|| anyhow!("Secret {} holds no kubeconfig of ours", secret.name))
    }

    fn parse(text: &str) -> Option<Self> {
        let mut file = Kubeconfig::from_yaml(text).ok()?;
        let (cluster, user) = (
            file.clusters.pop()?.cluster?,
            file.auth_infos.pop()?.auth_info?,
        );
        let decoded = |text: &str| BASE64_STANDARD.decode(text).ok();
        Some(Self {
            server: cluster.server?,
            authorities: decoded(&cluster.certificate_authority_data?)?,
            certificate: decoded(&user.client_certificate_data?)?,
            key: decoded(user.client_key_data?.expose_secret())?,
        })
    }
}
