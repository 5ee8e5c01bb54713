//! Authorities, leaf certificates, keys and kubeconfigs.
//!
//! Everything here works on PEM text and takes the time as an argument. New keys are ECDSA P-256;
//! existing ones may also be RSA, in PKCS#1 or PKCS#8.

mod authority;
mod certificate;
mod key;
mod kubeconfig;
mod leaf;

pub use authority::Authority;
pub use certificate::expiry;
pub use key::{SigningKey, random_bytes};
pub use kubeconfig::kubeconfig;
pub use leaf::{AltName, Leaf, Lifetime, Renewal, Usage};

/// A certificate and its private key, both in PEM. Not `Debug`, so that it cannot reach a log.
#[derive(Clone, PartialEq, Eq)]
pub struct Credential {
    pub certificate: String,
    pub key: String,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the certificate is not X.509 in PEM")]
    UnreadableCertificate,
    #[error("the private key is not RSA, ECDSA or Ed25519 in PEM")]
    UnreadableKey,
    #[error("Kubernetes signs tokens only with an RSA or ECDSA key")]
    UnfitForTokens,
    #[error("the private key does not belong to the certificate")]
    KeyMismatch,
    #[error("the certificate is not that of an authority")]
    NotAnAuthority,
    #[error("a certificate cannot be valid for that long")]
    ValidityOutOfRange,
    #[error("the system gave no random bytes")]
    NoRandomness,
    #[error("cannot make the certificate")]
    Issue(#[from] rcgen::Error),
    #[error("cannot write the kubeconfig: {0}")]
    Kubeconfig(String),
}
