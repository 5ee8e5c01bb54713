//! Reading images and release payloads from a registry.
//!
//! The ignition server and the operator use this client, the latter for a release's version, images and boot images, and for an image's labels.
//!
//! | Topic | Behaviour |
//! |---|---|
//! | Transport | HTTPS. A registry on loopback may speak plain HTTP. `HTTPS_PROXY` and `NO_PROXY` apply, except to loopback. |
//! | Authorities | Every file in `/etc/ssl/certs` and `/etc/pki/tls/certs` (or the folders of `SSL_CERT_DIR`), `SSL_CERT_FILE`, and `/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem`, read for each image |
//! | Credentials | The `auths` entry that names most of the repository, as `auth` or as `username` and `password`. Basic and Bearer challenges are answered. Wildcard hosts, `identitytoken` and credential helpers are not supported. |
//! | Redirects | At most 5. Credentials stay with the scheme, host and port that they were meant for. A remote registry cannot point to plain HTTP, `localhost` or a loopback address; what another name resolves to is not checked. |
//! | Mirrors | `OPENSHIFT_IMG_OVERRIDES=source=mirror,...`. A source may repeat, and matches whole parts of a name. Mirrors are tried in order, and then the source. |
//! | Manifests | Docker schema 2 and OCI, and lists of them. Of a list, the image for this machine is read. Labels and release data fall back to its first Linux image. |
//! | Layers | gzip, zstd or plain tar. They are streamed from the top down, each at most once, with whiteouts and opaque folders applied. |
//! | Files | Regular files only: links and devices are never made. An absolute path starts at the image's root, and a path with `..` fails the image. |
//! | Integrity | Manifests asked for by digest, configurations and layers are checked against their digests. |
//!
//! # The lookup cache
//!
//! An answer is kept by image and pull secret, so no cluster reads by another's credentials. The cache holds 64 releases and 256 sets
//! of labels, and callers share one request.
//!
//! | Answer | Is asked for again |
//! |---|---|
//! | For a digest | Never |
//! | For a tag | After 5 minutes. The old answer stays while the registry is unavailable, but not once it denies access or lacks the image. |
//! | A failure | After 10 s |
//!
//! A caller waits at most 2 s for a renewal, and then gets the previous answer. So a dead registry stalls only the first lookup.

mod cache;
mod challenge;
mod credentials;
mod digest;
mod error;
mod extract;
mod http;
mod image;
mod layers;
mod manifest;
mod mirrors;
mod payload;
mod repository;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use cache::Cache;
pub use credentials::login;
pub use digest::Digest;
pub use error::{Cause, Error};
pub use extract::Extracted;
pub use image::{Image, Pinned};
pub use layers::Selection;
pub use mirrors::Mirrors;
pub use payload::{IMAGE_REFERENCES, ImageReferences, Payload};

const LOOKUP_LIMIT: Duration = Duration::from_secs(60);

/// A client of any number of registries. Clones share their cache.
#[derive(Clone)]
pub struct Registry(Arc<Shared>);

struct Shared {
    mirrors: Mirrors,
    payloads: Cache<Payload>,
    pins: Cache<Pinned>,
    labels: Cache<BTreeMap<String, String>>,
}

impl Registry {
    pub fn new(mirrors: Mirrors) -> Self {
        Self(Arc::new(Shared {
            mirrors,
            payloads: Cache::new(64),
            pins: Cache::new(256),
            labels: Cache::new(256),
        }))
    }

    /// What an OpenShift release image says of itself. Cached, and takes a minute at most.
    pub async fn payload(&self, image: &str, pull_secret: &[u8]) -> Result<Arc<Payload>, Error> {
        self.0
            .payloads
            .get(image, pull_secret, || {
                self.lookup(image, pull_secret, Payload::read)
            })
            .await
    }

    /// Cached, and takes a minute at most.
    pub async fn labels(
        &self,
        image: &str,
        pull_secret: &[u8],
    ) -> Result<Arc<BTreeMap<String, String>>, Error> {
        let read = |image: Image| async move { Ok(image.config().await?.into_labels()) };
        self.0
            .labels
            .get(image, pull_secret, || self.lookup(image, pull_secret, read))
            .await
    }

    /// The digest that a reference stands for. Cached, and takes a minute at most.
    pub async fn pin(&self, image: &str, pull_secret: &[u8]) -> Result<Arc<Pinned>, Error> {
        let read = |image: Image| async move { Ok(image.pinned()) };
        self.0
            .pins
            .get(image, pull_secret, || self.lookup(image, pull_secret, read))
            .await
    }

    /// Finds the image's manifest, without the cache. The caller sets the deadline.
    pub async fn open(&self, image: &str, pull_secret: &[u8]) -> Result<Image, Error> {
        Image::open(image, pull_secret, &self.0.mirrors)
            .await
            .map_err(|cause| cause.of(image))
    }

    fn lookup<T, F: Future<Output = Result<T, Cause>>, R: FnOnce(Image) -> F>(
        &self,
        image: &str,
        pull_secret: &[u8],
        read: R,
    ) -> impl Future<Output = Result<T, Cause>> + use<T, F, R> {
        let (shared, image, pull_secret) = (self.0.clone(), image.to_owned(), pull_secret.to_vec());
        async move {
            let lookup =
                async { read(Image::open(&image, &pull_secret, &shared.mirrors).await?).await };
            let late =
                || Cause::Unavailable(format!("no answer within {} s", LOOKUP_LIMIT.as_secs()));
            tokio::time::timeout(LOOKUP_LIMIT, lookup)
                .await
                .unwrap_or_else(|_| Err(late()))
        }
    }
}
