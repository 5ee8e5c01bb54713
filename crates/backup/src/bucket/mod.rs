//! The objects of a bucket, in any of the three clouds. `object_store` speaks their protocols.

mod open;
#[cfg(test)]
mod tests;
mod transport;

use std::io::{Read, Write};

use anyhow::{Context, bail, ensure};
use object_store::list::{PaginatedListOptions, PaginatedListStore};
use object_store::path::Path;
use object_store::{GetOptions, MultipartUpload, ObjectStore, ObjectStoreExt, TagSet};

pub use self::open::Buckets;
use self::transport::explain;

/// One part is in memory at a time. With S3's 10,000 parts, an object may have 78 GiB.
const PART_BYTES: u64 = 8 << 20;
const MAX_PAGES: usize = 200;

/// A client that can also list by the start of a name, and not only by folder.
trait Objects: ObjectStore + PaginatedListStore {}

impl<T: ObjectStore + PaginatedListStore> Objects for T {}

pub struct Bucket(Box<dyn Objects>);

impl Bucket {
    /// The object appears whole, or not at all. Google's storage has no tags.
    pub async fn put(
        &self,
        key: &str,
        mut content: impl Read,
        tags: &[(String, String)],
    ) -> anyhow::Result<()> {
        let (path, mut tag_set) = (path(key)?, TagSet::default());
        for (name, value) in tags {
            tag_set.push(name, value);
        }
        let first = next_part(&mut content)?;
        if (first.len() as u64) < PART_BYTES {
            let put = self.0.put_opts(&path, first.into(), tag_set.into());
            return put.await.map(drop).map_err(explain);
        }
        let start = self.0.put_multipart_opts(&path, tag_set.into());
        let mut upload = start.await.map_err(explain)?;
        let outcome = put_parts(&mut *upload, first, content).await;
        if outcome.is_err() {
            // The parts would be paid for until somebody found them.
            let _ = upload.abort().await;
        }
        outcome
    }

    pub async fn get(&self, key: &str, mut output: impl Write) -> anyhow::Result<()> {
        let (path, mut done) = (path(key)?, 0);
        loop {
            let options = GetOptions {
                range: Some((done..done + PART_BYTES).into()),
                ..GetOptions::default()
            };
            let answer = self.0.get_opts(&path, options).await.map_err(explain)?;
            let size = answer.meta.size;
            let part = answer.bytes().await.map_err(explain)?;
            output.write_all(&part).context("cannot save it")?;
            done += part.len() as u64;
            if done >= size {
                return Ok(());
            }
            ensure!(!part.is_empty(), "only {done} of {size} bytes arrived");
        }
    }

    /// The keys that begin with `prefix`, and have no slash after it.
    pub async fn list(&self, prefix: &str) -> anyhow::Result<Vec<String>> {
        let (mut keys, mut page_token) = (Vec::new(), None);
        for _ in 0..MAX_PAGES {
            let options = PaginatedListOptions {
                delimiter: Some("/".into()),
                page_token,
                ..PaginatedListOptions::default()
            };
            let page = self
                .0
                .list_paginated(Some(prefix), options)
                .await
                .map_err(explain)?;
            keys.extend(
                page.result
                    .objects
                    .into_iter()
                    .map(|object| object.location.into()),
            );
            page_token = page.page_token.filter(|token| !token.is_empty());
            if page_token.is_none() {
                return Ok(keys);
            }
        }
        bail!("the answer has more than {MAX_PAGES} pages")
    }

    pub async fn delete(&self, key: &str) -> anyhow::Result<()> {
        match self.0.delete(&path(key)?).await {
            Err(object_store::Error::NotFound { .. }) => Ok(()),
            outcome => outcome.map_err(explain),
        }
    }
}

/// The library would drop a slash at the start, and so reach another object.
fn path(key: &str) -> anyhow::Result<Path> {
    let path = Path::parse(key).ok().filter(|path| path.as_ref() == key);
    path.context("a key cannot have an empty part or a control character")
}

async fn put_parts(
    upload: &mut dyn MultipartUpload,
    mut part: Vec<u8>,
    mut rest: impl Read,
) -> anyhow::Result<()> {
    while !part.is_empty() {
        upload.put_part(part.into()).await.map_err(explain)?;
        part = next_part(&mut rest)?;
    }
    upload.complete().await.map(drop).map_err(explain)
}

fn next_part(content: &mut impl Read) -> anyhow::Result<Vec<u8>> {
    let mut part = Vec::new();
    let read = content.take(PART_BYTES).read_to_end(&mut part);
    read.map(|_| part).context("cannot read the file")
}
