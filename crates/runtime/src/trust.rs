//! The authorities that the system vouches for.

use std::path::PathBuf;
use std::{env, fs};

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};

use crate::tls;

/// Every file counts, since HyperShift mounts a proxy's authorities here one by one.
const FOLDERS: &str = "/etc/ssl/certs:/etc/pki/tls/certs";

/// Where HyperShift mounts the cluster's authorities in a pod.
pub const POD_BUNDLE: &str = "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem";

/// Trusts the system's authorities, and those in the files of `bundles` that exist.
pub fn client(bundles: &[&str]) -> Result<ClientConfig, rustls::Error> {
    Ok(tls::trusting(authorities(bundles))?.with_no_client_auth())
}

/// `SSL_CERT_FILE`, and every file in the folders of `SSL_CERT_DIR` or the usual ones.
pub fn authorities(bundles: &[&str]) -> RootCertStore {
    let folders = env::var_os("SSL_CERT_DIR").unwrap_or_else(|| FOLDERS.into());
    let in_folders = env::split_paths(&folders)
        .filter_map(|folder| fs::read_dir(folder).ok())
        .flatten()
        .flatten();
    let files = in_folders
        .map(|entry| entry.path())
        .chain(env::var_os("SSL_CERT_FILE").map(PathBuf::from));
    let mut store = RootCertStore::empty();
    for file in files
        .chain(bundles.iter().map(PathBuf::from))
        .filter(|file| file.is_file())
    {
        let mut more = RootCertStore::empty();
        more.add_parsable_certificates(
            CertificateDer::pem_file_iter(file)
                .into_iter()
                .flatten()
                .map_while(Result::ok),
        );
        // A folder holds each authority several times: in a bundle, by name and by hash.
        more.roots.retain(|root| !store.roots.contains(root));
        store.extend(more.roots);
    }
    store
}
