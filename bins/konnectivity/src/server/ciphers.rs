//! Go's TLS flags, as a choice of rustls's cipher suites.

use anyhow::ensure;
use hostplane_runtime::tls;
use rustls::crypto::CryptoProvider;
use rustls::{CipherSuite, SupportedCipherSuite};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum MinVersion {
    /// Nothing older is ever spoken.
    #[value(name = "VersionTLS12", aliases = ["", "VersionTLS10", "VersionTLS11"])]
    Tls12,
    #[value(name = "VersionTLS13")]
    Tls13,
}

/// As in Go, `names` restricts only TLS 1.2, and not at all if it is empty. A profile may name
/// suites that rustls lacks, such as those with CBC; they are left out.
pub fn provider(names: &[String], min_version: MinVersion) -> anyhow::Result<CryptoProvider> {
    let names: Vec<_> = names.iter().filter(|name| !name.is_empty()).collect();
    for name in &names {
        ensure!(
            name.starts_with("TLS_"),
            "--cipher-suites: {name:?} is not the name of a cipher suite"
        );
    }
    let is_named = |suite: &str| {
        // Go also knows the ChaCha20 suites without their hash.
        names
            .iter()
            .any(|name| suite == *name || suite == format!("{name}_SHA256"))
    };
    let mut provider = tls::provider();
    provider.cipher_suites.retain(|suite| {
        matches!(suite, SupportedCipherSuite::Tls13(_))
            || min_version == MinVersion::Tls12
                && (names.is_empty() || suite.suite().as_str().is_some_and(is_named))
    });
    // AES-128, which Go prefers too, takes fewer rounds than AES-256.
    let is_fastest =
        |suite: CipherSuite| suite.as_str().is_some_and(|name| name.contains("AES_128"));
    provider
        .cipher_suites
        .sort_by_key(|suite| !is_fastest(suite.suite()));
    Ok(provider)
}
