//! Reading images and release payloads from a registry.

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
