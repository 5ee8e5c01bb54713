//! Authorities, leaf certificates, keys and kubeconfigs.
//!
//! Everything here works on PEM text and takes the time as an argument. A [`Style`] says what new
//! keys are; existing ones may be ECDSA or RSA, in any of the usual forms.

mod authority;
mod bootstrap;
pub mod bundle;
pub mod cbc;
mod certificate;
mod key;
mod kubeconfig;
mod leaf;
mod possession;
mod proofs;
mod request;
mod serving;
mod subject;
mod supply;

pub use authority::Authority;
pub use bootstrap::{BootstrapToken, public_key_pin};
pub use certificate::{common_name, expiry};
pub use key::{SigningKey, fingerprint, random_bytes};
pub use kubeconfig::{KubeconfigNames, kubeconfig, kubeconfig_named};
pub use leaf::{AltName, Leaf, Lifetime, Renewal, Usage};
pub use possession::{prove_possession, proves_possession};
pub use request::SigningRequest;
pub use serving::{ServingChain, check_serves, served_names};
pub use supply::{is_key_pending, order_keys};

/// How keys and certificates are made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// ECDSA P-256 in PKCS#8, valid from a few minutes ago.
    Kubernetes,
    /// All that HyperShift's operator accepts: RSA 2048 in PKCS#1, fit for key encipherment.
    HyperShift,
}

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
    #[error("the public key is not RSA, ECDSA or Ed25519 in PEM")]
    UnreadablePublicKey,
    #[error("Kubernetes signs tokens only with an RSA or ECDSA key")]
    UnfitForTokens,
    #[error("the private key does not belong to the certificate")]
    KeyMismatch,
    #[error("the certificate is not that of an authority")]
    NotAnAuthority,
    #[error("the certificate of its issuer is neither after it nor in ca.crt")]
    UnknownIssuer,
    #[error("the certificate has expired, or is not valid yet")]
    OutOfDate,
    #[error("the certificate's extended key usage lacks serverAuth")]
    NotForServers,
    #[error("a certificate cannot be valid for that long")]
    ValidityOutOfRange,
    #[error("the system gave no random bytes")]
    NoRandomness,
    #[error("cannot make the certificate")]
    Issue(#[from] rcgen::Error),
    #[error("cannot write the kubeconfig: {0}")]
    Kubeconfig(String),
}
