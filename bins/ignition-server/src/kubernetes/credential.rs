//! The kubeconfig with which a kubelet asks for its own certificate.

use anyhow::Context;
use base64::prelude::{BASE64_STANDARD, Engine};
use hostplane_engine::object::Fields;
use hostplane_runtime::yaml;
use jiff::Timestamp;
use serde_json::Value;

pub struct Credential {
    pub kubeconfig: String,
    /// The API server's address and authority.
    pub cluster: Value,
    pub expires: Timestamp,
}

impl Credential {
    pub fn read(kubeconfig: String) -> anyhow::Result<Self> {
        // The parser's message could quote the key.
        let config = yaml::documents(&kubeconfig)
            .ok()
            .and_then(|mut documents| documents.pop());
        let config = config.context("the kubeconfig is not YAML")?;
        let certificate =
            BASE64_STANDARD.decode(config["users"][0]["user"]["client-certificate-data"].text());
        let expires =
            hostplane_pki::expiry(&String::from_utf8_lossy(&certificate.unwrap_or_default()));
        Ok(Self {
            expires: expires.context("the kubeconfig's client-certificate-data")?,
            cluster: config["clusters"][0]["cluster"].clone(),
            kubeconfig,
        })
    }
}
