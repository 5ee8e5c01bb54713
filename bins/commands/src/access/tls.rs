//! The TLS settings of a kubeconfig.

use std::sync::Arc;

use anyhow::Context;
use base64::prelude::{BASE64_STANDARD, Engine};
use kube::Config;
use kube::client::ConfigExt;
use rustls::ClientConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use secrecy::ExposeSecret;

use super::verifier::Verifier;

/// The client certificate is sent unread. rustls would refuse one of X.509 version 1, which is what
/// `openssl x509 -req` makes and Kubernetes accepts.
pub fn of(config: &Config) -> anyhow::Result<ClientConfig> {
    let mut config = config.clone();
    let user = &mut config.auth_info;
    let certificate = content(
        user.client_certificate_data.take().as_deref(),
        user.client_certificate.take(),
    );
    let key = user.client_key_data.take();
    let key = content(
        key.as_ref().map(ExposeSecret::expose_secret),
        user.client_key.take(),
    );

    let mut tls = config.rustls_client_config()?;
    if let Some(trusted) = config
        .root_cert
        .as_ref()
        .filter(|_| !config.accept_invalid_certs)
    {
        let verifier = Verifier::new(trusted, tls.crypto_provider().clone())?;
        tls.dangerous().set_certificate_verifier(Arc::new(verifier));
    }
    if let Some(certificate) = certificate.context("client-certificate")? {
        let chain = CertificateDer::pem_slice_iter(&certificate)
            .collect::<Result<Vec<_>, _>>()
            .ok();
        let chain = chain
            .filter(|chain| !chain.is_empty())
            .context("client-certificate is not PEM")?;
        let key = key
            .context("client-key")?
            .context("client-certificate needs a client-key")?;
        let key = PrivateKeyDer::from_pem_slice(&key)
            .ok()
            .context("client-key is not PEM, or has a password")?;
        let key = tls
            .crypto_provider()
            .key_provider
            .load_private_key(key)
            .context("client-key must be ECDSA, Ed25519, or RSA of 2048 bits or more")?;
        tls.client_auth_cert_resolver =
            Arc::new(SingleCertAndKey::from(CertifiedKey::new(chain, key)));
    }
    Ok(tls)
}

/// What a kubeconfig holds in base64, or else names by a path.
pub fn content(data: Option<&str>, path: Option<String>) -> anyhow::Result<Option<Vec<u8>>> {
    match (data, path) {
        (Some(data), _) => BASE64_STANDARD
            .decode(data)
            .ok()
            .context("it is not base64")
            .map(Some),
        (None, Some(path)) => std::fs::read(&path).context(path).map(Some),
        (None, None) => Ok(None),
    }
}
