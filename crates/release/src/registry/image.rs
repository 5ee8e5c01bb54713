use std::collections::BTreeSet;
use std::path::Path;

use reqwest::Response;

use crate::registry::credentials::PullSecret;
use crate::registry::error::parse_json;
use crate::registry::http::{self, Http};
use crate::registry::layers::{Selection, Sink, Stack};
use crate::registry::manifest::{Config, Descriptor, MEDIA_TYPES, Manifest, own_architecture};
use crate::registry::repository::Repository;
use crate::registry::{Cause, Digest, Error, Extracted, Mirrors};

const MAX_MANIFEST_MIB: usize = 4;
const MAX_CONFIG_MIB: usize = 4;
const MAX_LAYERS: usize = 256;

/// An image whose manifest has been read. Of a list, it is the one for this machine, or else the first.
pub struct Image {
    name: String,
    /// The repository that served the manifest.
    source: Repository,
    /// Those after it, which are asked for a blob that it cannot give.
    fallbacks: Vec<Repository>,
    contents: Contents,
}

/// A reference that cannot move.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pinned {
    /// The repository in which it was found: a mirror's, or its own.
    pub name: String,
    /// Of the list, if the image is one.
    pub digest: String,
}

impl std::fmt::Display for Pinned {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}@{}", self.name, self.digest)
    }
}

struct Contents {
    digest: Digest,
    /// Of what the reference names, which may be a list.
    named_digest: Digest,
    /// Of the list; none without one.
    architectures: BTreeSet<String>,
    config: Descriptor,
    layers: Vec<Descriptor>,
}

impl Image {
    pub(crate) async fn open(
        name: &str,
        pull_secret: &[u8],
        mirrors: &Mirrors,
    ) -> Result<Self, Cause> {
        let (secret, http) = (PullSecret::parse(pull_secret)?, Http::new().await?);
        let mut candidates = mirrors.candidates(name).into_iter();
        let mut failures = Vec::new();
        while let Some(candidate) = candidates.next() {
            let attempt = async {
                let source = Repository::new(&http, &candidate, &secret)?;
                Ok((Contents::read(&source).await?, source))
            };
            match attempt.await {
                Ok((contents, source)) => {
                    let fallbacks = candidates
                        .flat_map(|name| Repository::new(&http, &name, &secret))
                        .collect();
                    return Ok(Self {
                        name: name.into(),
                        source,
                        fallbacks,
                        contents,
                    });
                }
                Err(cause) => failures.push((candidate, cause)),
            }
        }
        Err(Cause::everywhere(failures))
    }

    /// The name under which it was found: a mirror's, or its own.
    pub fn served_as(&self) -> String {
        self.source.reference.to_string()
    }

    /// Of the image's own manifest, and never of a list.
    pub fn digest(&self) -> &Digest {
        &self.contents.digest
    }

    pub(crate) fn pinned(&self) -> Pinned {
        Pinned {
            name: self.source.reference.name().into(),
            digest: self.contents.named_digest.to_string(),
        }
    }

    /// Fails unless its programs are built for this machine.
    pub async fn require_own_architecture(&self) -> Result<(), Error> {
        let (offered, own) = (
            self.architectures()
                .await
                .map_err(|cause| cause.of(&self.name))?,
            own_architecture(),
        );
        if offered.iter().any(|architecture| architecture == own) {
            return Ok(());
        }
        Err(Cause::Invalid(format!(
            "it is built for {}, and this machine is {own}",
            offered.join(", ")
        ))
        .of(&self.name))
    }

    /// Writes the selected files to a new folder in `parent`. The caller sets the deadline.
    pub async fn extract(&self, selection: Selection, parent: &Path) -> Result<Extracted, Error> {
        let extract = async { self.unpack(selection, Extracted::new_in(parent)?).await };
        extract.await.map_err(|cause| cause.of(&self.name))
    }

    pub(crate) async fn unpack<S: Sink>(&self, selection: Selection, sink: S) -> Result<S, Cause> {
        let mut stack = Stack::new(selection, sink);
        for layer in self.contents.layers.iter().rev() {
            if stack.is_complete() {
                break;
            }
            stack = stack.add_below(layer, self.blob(layer).await?).await?;
        }
        Ok(stack.into_sink())
    }

    pub(crate) async fn config(&self) -> Result<Config, Cause> {
        let (descriptor, what) = (&self.contents.config, "its configuration");
        let json = http::body(self.blob(descriptor).await?, MAX_CONFIG_MIB, what).await?;
        descriptor.digest.verify(&json, what)?;
        parse_json(&json, what)
    }

    pub(crate) async fn architectures(&self) -> Result<Vec<String>, Cause> {
        if self.contents.architectures.is_empty() {
            return Ok(vec![self.config().await?.architecture]);
        }
        Ok(self.contents.architectures.iter().cloned().collect())
    }

    async fn blob(&self, blob: &Descriptor) -> Result<Response, Cause> {
        let mut failures = Vec::new();
        for repository in std::iter::once(&self.source).chain(&self.fallbacks) {
            match repository
                .get(&format!("blobs/{}", blob.digest), "*/*")
                .await
            {
                Ok(response) => return Ok(response),
                Err(cause) => failures.push((repository.reference.to_string(), cause)),
            }
        }
        Err(Cause::everywhere(failures))
    }
}

impl Contents {
    async fn read(source: &Repository) -> Result<Self, Cause> {
        let pinned = source
            .reference
            .digest()
            .map(|digest| Digest::try_from(digest.to_owned()))
            .transpose()?;
        let (mut digest, mut manifest) = fetch_manifest(source, pinned.as_ref()).await?;
        let named_digest = digest.clone();
        let mut architectures = BTreeSet::new();
        if let Some(list) = manifest.manifests.take() {
            architectures.extend(
                list.iter()
                    .filter_map(Descriptor::linux_architecture)
                    .map(String::from),
            );
            let linux = list
                .iter()
                .filter(|entry| entry.linux_architecture().is_some());
            let chosen =
                linux.min_by_key(|entry| entry.linux_architecture() != Some(own_architecture()));
            let chosen = chosen.ok_or_else(|| Cause::invalid("its list has no image for Linux"))?;
            (digest, manifest) = fetch_manifest(source, Some(&chosen.digest)).await?;
        }
        match (manifest.config, manifest.layers.unwrap_or_default()) {
            (None, _) => Err(Cause::invalid(
                "its manifest is neither Docker's schema 2 nor OCI's",
            )),
            (_, layers) if layers.len() > MAX_LAYERS => Err(Cause::Invalid(format!(
                "it has more than {MAX_LAYERS} layers"
            ))),
            (Some(config), layers) => Ok(Self {
                digest,
                named_digest,
                architectures,
                config,
                layers,
            }),
        }
    }
}

/// By `digest`, or else by the repository's tag.
async fn fetch_manifest(
    source: &Repository,
    digest: Option<&Digest>,
) -> Result<(Digest, Manifest), Cause> {
    let name = digest.map_or_else(
        || source.reference.tag().unwrap_or("latest").into(),
        Digest::to_string,
    );
    let response = source
        .get(&format!("manifests/{name}"), MEDIA_TYPES)
        .await?;
    let what = "its manifest";
    let json = http::body(response, MAX_MANIFEST_MIB, what).await?;
    digest.map_or(Ok(()), |digest| digest.verify(&json, what))?;
    Ok((Digest::of(&json), parse_json(&json, what)?))
}
