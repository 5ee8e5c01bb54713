//! TLS settings that follow their files, as a kubelet replaces them.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow, ensure};
use parking_lot::Mutex;
use rustls::client::WantsClientCert;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{ClientConfig, ConfigBuilder, RootCertStore, ServerConfig};

use crate::describe;

const CHECK_INTERVAL: Duration = Duration::from_secs(1);
const MAX_FILE_MIB: u64 = 4;

/// The files of a certificate chain and its key, in PEM.
#[derive(Clone, Debug)]
pub struct Identity {
    pub certificate: PathBuf,
    pub key: PathBuf,
}

pub fn provider() -> CryptoProvider {
    rustls::crypto::aws_lc_rs::default_provider()
}

/// The start of a client's settings, which trust only `authorities`.
pub fn trusting(
    authorities: impl Into<Arc<RootCertStore>>,
) -> Result<ConfigBuilder<ClientConfig, WantsClientCert>, rustls::Error> {
    Ok(ClientConfig::builder_with_provider(provider().into())
        .with_safe_default_protocol_versions()?
        .with_root_certificates(authorities))
}

/// Trusts only the authorities in `trusted`.
pub fn client(
    trusted: PathBuf,
    identity: Option<Identity>,
    protocols: &'static [&'static [u8]],
) -> anyhow::Result<Reloading<ClientConfig>> {
    Reloading::new(move |files| {
        let builder = trusting(files.authorities(&trusted)?)?;
        let mut config = match &identity {
            Some(identity) => files.identity(identity, |chain, key| {
                builder.with_client_auth_cert(chain, key)
            })?,
            None => builder.with_no_client_auth(),
        };
        config.alpn_protocols = protocols.iter().map(|protocol| protocol.to_vec()).collect();
        Ok(config)
    })
}

/// With `trusted`, every client must show a certificate from one of its authorities.
pub fn server(
    identity: Identity,
    trusted: Option<PathBuf>,
    protocols: &'static [&'static [u8]],
    provider: CryptoProvider,
) -> anyhow::Result<Reloading<ServerConfig>> {
    let provider = Arc::new(provider);
    Reloading::new(move |files| {
        let verifier = match &trusted {
            Some(trusted) => WebPkiClientVerifier::builder_with_provider(
                files.authorities(trusted)?.into(),
                provider.clone(),
            )
            .build()?,
            None => WebPkiClientVerifier::no_client_auth(),
        };
        let builder = ServerConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions()?
            .with_client_cert_verifier(verifier);
        let mut config =
            files.identity(&identity, |chain, key| builder.with_single_cert(chain, key))?;
        config.alpn_protocols = protocols.iter().map(|protocol| protocol.to_vec()).collect();
        Ok(config)
    })
}

type Build<T> = Box<dyn Fn(&mut Files) -> anyhow::Result<T> + Send + Sync>;

/// A value made from files. It is made again when they change, and the last good one stays in use
/// while they are broken or half replaced.
pub struct Reloading<T> {
    build: Build<T>,
    state: Mutex<State<T>>,
}

struct State<T> {
    value: Arc<T>,
    /// As the last attempt found them.
    files: Files,
    checked: Instant,
}

impl<T> Reloading<T> {
    fn new(
        build: impl Fn(&mut Files) -> anyhow::Result<T> + Send + Sync + 'static,
    ) -> anyhow::Result<Self> {
        let mut files = Files::default();
        let value = Arc::new(build(&mut files)?);
        Ok(Self {
            build: Box::new(build),
            state: Mutex::new(State {
                value,
                files,
                checked: Instant::now(),
            }),
        })
    }

    /// Looks at the files at most once a second.
    pub fn current(&self) -> Arc<T> {
        let mut state = self.state.lock();
        if state.checked.elapsed() >= CHECK_INTERVAL {
            state.checked = Instant::now();
            if state.files.have_changed() {
                state.files = Files::default();
                match (self.build)(&mut state.files) {
                    Ok(value) => {
                        tracing::info!("reloaded the TLS files");
                        state.value = Arc::new(value);
                    }
                    Err(error) => {
                        tracing::warn!(error = describe(&*error), "keeping the last good TLS files")
                    }
                }
            }
        }
        state.value.clone()
    }
}

/// What a build has read; `None` for a file that it could not.
#[derive(Default)]
struct Files(Vec<(PathBuf, Option<Vec<u8>>)>);

impl Files {
    fn have_changed(&self) -> bool {
        self.0
            .iter()
            .any(|(path, content)| read(path).ok() != *content)
    }

    fn read(&mut self, path: &Path) -> anyhow::Result<Vec<u8>> {
        let content = read(path);
        self.0.push((path.into(), content.as_ref().ok().cloned()));
        content.with_context(|| format!("cannot read {}", path.display()))
    }

    fn certificates(&mut self, path: &Path) -> anyhow::Result<Vec<CertificateDer<'static>>> {
        let certificates: Option<Vec<_>> = CertificateDer::pem_slice_iter(&self.read(path)?)
            .map(Result::ok)
            .collect();
        let certificates = certificates.filter(|certificates| !certificates.is_empty());
        certificates.with_context(|| format!("{} holds no certificates in PEM", path.display()))
    }

    fn authorities(&mut self, path: &Path) -> anyhow::Result<RootCertStore> {
        let mut store = RootCertStore::empty();
        store.add_parsable_certificates(self.certificates(path)?);
        ensure!(
            !store.is_empty(),
            "{} holds no usable certificate",
            path.display()
        );
        Ok(store)
    }

    fn identity<T>(
        &mut self,
        Identity { certificate, key }: &Identity,
        apply: impl FnOnce(
            Vec<CertificateDer<'static>>,
            PrivateKeyDer<'static>,
        ) -> Result<T, rustls::Error>,
    ) -> anyhow::Result<T> {
        let chain = self.certificates(certificate)?;
        // The parser's own message may quote a line of the key.
        let private = PrivateKeyDer::from_pem_slice(&self.read(key)?)
            .map_err(|_| anyhow!("{} holds no private key in PEM", key.display()))?;
        apply(chain, private).with_context(|| {
            format!(
                "cannot use {} with {}",
                certificate.display(),
                key.display()
            )
        })
    }
}

fn read(path: &Path) -> anyhow::Result<Vec<u8>> {
    let limit = MAX_FILE_MIB << 20;
    let mut content = Vec::new();
    let size = File::open(path)?
        .take(limit + 1)
        .read_to_end(&mut content)?;
    ensure!(size as u64 <= limit, "it is larger than {MAX_FILE_MIB} MiB");
    Ok(content)
}
