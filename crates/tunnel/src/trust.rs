//! TLS to servers that the system's authorities vouch for.

use std::path::PathBuf;
use std::sync::{Arc, LazyLock};
use std::time::Duration;
use std::{env, fs, io};

use hostplane_runtime::tls;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::{ClientConfig, RootCertStore};
use tokio_rustls::TlsConnector;

use crate::{BoxStream, Host, ReadAhead, within};

const TIMEOUT: Duration = Duration::from_secs(30);
/// Every file counts, since HyperShift mounts a proxy's authorities here one by one.
const FOLDERS: &str = "/etc/ssl/certs:/etc/pki/tls/certs";

/// Read at its first use, which most processes never reach.
static CONFIG: LazyLock<Result<Arc<ClientConfig>, rustls::Error>> = LazyLock::new(|| {
    let builder =
        ClientConfig::builder_with_provider(tls::provider().into()).with_safe_default_protocol_versions()?;
    Ok(builder.with_root_certificates(authorities()).with_no_client_auth().into())
});

pub async fn secure(stream: BoxStream, host: &Host) -> io::Result<BoxStream> {
    let name = ServerName::try_from(host.to_string()).map_err(io::Error::other)?;
    let connector = TlsConnector::from(CONFIG.clone().map_err(io::Error::other)?);
    Ok(Box::new(within(TIMEOUT, "the TLS handshake", connector.connect(name, ReadAhead::new(stream))).await?))
}

/// `SSL_CERT_FILE`, and every file in the folders of `SSL_CERT_DIR` or the usual ones.
fn authorities() -> RootCertStore {
    let folders = env::var_os("SSL_CERT_DIR").unwrap_or_else(|| FOLDERS.into());
    let in_folders =
        env::split_paths(&folders).filter_map(|folder| fs::read_dir(folder).ok()).flatten().flatten();
    let files = in_folders.map(|entry| entry.path()).chain(env::var_os("SSL_CERT_FILE").map(PathBuf::from));
    let mut store = RootCertStore::empty();
    for file in files.filter(|file| file.is_file()) {
        let mut more = RootCertStore::empty();
        more.add_parsable_certificates(
            CertificateDer::pem_file_iter(file).into_iter().flatten().map_while(Result::ok),
        );
        // A folder holds each authority several times: in a bundle, by name and by hash.
        more.roots.retain(|root| !store.roots.contains(root));
        store.extend(more.roots);
    }
    store
}
