//! Reading, writing and listing backups, wherever they are kept.

use std::cmp::Reverse;
use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::path::Path;

use anyhow::{Context, bail, ensure};
use hostplane_engine::Namespace;

use crate::bucket::Buckets;
use crate::continuous::Archive;
use crate::location::folder_of;
use crate::names::SUFFIX;
use crate::{Location, Series, claim};

/// Takes its credentials and the services' addresses from the process's variables.
pub struct Store<'a> {
    buckets: Buckets,
    tags: Vec<(String, String)>,
    /// Where claims are.
    home: Option<Namespace<'a>>,
}

impl<'a> Store<'a> {
    /// For a command, which also reaches the claims in `home`.
    pub fn beside(home: Namespace<'a>) -> Self {
        Self {
            home: Some(home),
            ..Self::new(String::new(), Vec::new())
        }
    }

    /// The region is that of S3. An empty one stands for that of the variables.
    pub fn new(region: String, tags: Vec<(String, String)>) -> Self {
        Self {
            buckets: Buckets::new(hostplane_runtime::flags::variables().collect(), region),
            tags,
            home: None,
        }
    }

    /// Not every S3 server can refuse to replace an object, so ask before a name that a user chose.
    pub async fn check_is_free(&self, place: &Location) -> anyhow::Result<()> {
        let is_taken = match place {
            Location::Path(path) => path.try_exists()?,
            Location::Bucket {
                storage,
                bucket,
                key,
            } => {
                // Azure's client leaves the name that equals the prefix out of a list.
                let prefix = key.strip_suffix(SUFFIX).unwrap_or(key);
                let list = async {
                    self.buckets
                        .open(*storage, bucket)
                        .await?
                        .list(prefix)
                        .await
                };
                list.await
                    .with_context(|| format!("cannot look for {place}"))?
                    .contains(key)
            }
            // Writing tells, and spares a pod.
            Location::Claim { .. } => false,
        };
        ensure!(!is_taken, "{place} exists, and no backup is ever replaced");
        Ok(())
    }

    /// It appears whole, or not at all.
    pub async fn put(&self, place: &Location, mut content: File) -> anyhow::Result<()> {
        let size = content.metadata()?.len();
        let outcome = match place {
            Location::Path(path) => write_new(path, content, size),
            Location::Bucket {
                storage,
                bucket,
                key,
            } => {
                let put = async {
                    let bucket = self.buckets.open(*storage, bucket).await?;
                    bucket.put(key, content, &self.tags).await
                };
                put.await
            }
            Location::Claim { claim, path } => {
                claim::run(
                    self.home,
                    claim,
                    &["write", path, &size.to_string()],
                    &mut content,
                    &mut io::sink(),
                )
                .await
            }
        };
        outcome.with_context(|| format!("cannot write {place}"))
    }

    pub async fn get(&self, place: &Location) -> anyhow::Result<File> {
        let read = async || {
            let mut copy = match place {
                Location::Path(path) => return Ok(File::open(path)?),
                _ => tempfile::tempfile()?,
            };
            if let Location::Bucket {
                storage,
                bucket,
                key,
            } = place
            {
                let bucket = self.buckets.open(*storage, bucket).await?;
                bucket.get(key, &mut copy).await?;
            } else if let Location::Claim { claim, path } = place {
                claim::run(
                    self.home,
                    claim,
                    &["read", path],
                    &mut io::empty(),
                    &mut copy,
                )
                .await?;
            }
            copy.rewind()?;
            anyhow::Ok(copy)
        };
        read().await.with_context(|| format!("cannot read {place}"))
    }

    /// The files of these names in `folder`, one after the other. On a claim, one pod reads them all.
    pub(crate) async fn get_each(
        &self,
        folder: &Location,
        names: &[String],
        mut take: impl FnMut(usize, File) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let Location::Claim { claim, path } = folder else {
            for (index, name) in names.iter().enumerate() {
                take(index, self.get(&folder.join(name)).await?)?;
            }
            return Ok(());
        };
        let (mut all, list) = (tempfile::tempfile()?, serde_json::to_vec(names)?);
        claim::run(
            self.home,
            claim,
            &["read-each", path],
            &mut &list[..],
            &mut all,
        )
        .await
        .with_context(|| format!("cannot read {folder}"))?;
        all.rewind()?;
        for index in 0..names.len() {
            let (mut size, mut one) = ([0; 8], tempfile::tempfile()?);
            all.read_exact(&mut size)?;
            io::copy(&mut (&all).take(u64::from_be_bytes(size)), &mut one)?;
            take(index, one)?;
        }
        Ok(())
    }

    /// One that is gone already counts as deleted.
    pub(crate) async fn delete(&self, place: &Location) -> anyhow::Result<()> {
        let outcome = match place {
            Location::Path(path) => match fs::remove_file(path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
                outcome => outcome.map_err(anyhow::Error::from),
            },
            Location::Bucket {
                storage,
                bucket,
                key,
            } => self.buckets.open(*storage, bucket).await?.delete(key).await,
            Location::Claim { .. } => bail!("only the schedule's own pods delete from a claim"),
        };
        outcome.with_context(|| format!("cannot delete {place}"))
    }

    /// Deletes all of the series but the newest `keep`, and never `spared`, whatever the clocks said.
    /// Once there are that many, the continuous backup goes back as far as the oldest of them.
    pub async fn prune(
        &self,
        folder: &Location,
        series: &Series,
        keep: usize,
        spared: &Location,
    ) -> anyhow::Result<Vec<Location>> {
        let all = self.list(folder, &[&series.prefix]).await?;
        let mut names = Vec::from_iter(all.iter().filter(|name| series.has(name)));
        names.sort_by_key(|name| Reverse((folder.join(name) == *spared, *name)));
        let mut old = names.split_off(keep.min(names.len()));
        let oldest = names.iter().filter_map(|name| series.time_of(name)).min();
        let horizon = oldest.filter(|_| names.len() == keep);
        let is_past = |name: &&String| {
            series
                .base()
                .time_of(name)
                .is_some_and(|time| Some(time) < horizon)
        };
        old.extend(all.iter().filter(is_past));
        let old: Vec<_> = old.iter().map(|name| folder.join(name)).collect();
        for place in &old {
            self.delete(place).await?;
        }
        if let Some(horizon) = horizon {
            Archive::new(self, folder, series)
                .prune(&all, horizon)
                .await?;
        }
        Ok(old)
    }

    /// The names in `folder` that begin with one of `prefixes`.
    pub(crate) async fn list(
        &self,
        folder: &Location,
        prefixes: &[&str],
    ) -> anyhow::Result<Vec<String>> {
        let read = async || match folder.join("") {
            Location::Bucket {
                storage,
                bucket,
                key: inside,
            } => {
                let bucket = self.buckets.open(storage, &bucket).await?;
                let mut keys = Vec::new();
                for prefix in prefixes {
                    keys.extend(bucket.list(&format!("{inside}{prefix}")).await?);
                }
                anyhow::Ok(
                    keys.iter()
                        .filter_map(|key| key.strip_prefix(&inside))
                        .map(String::from)
                        .collect(),
                )
            }
            Location::Path(path) => fs::read_dir(path)?
                .map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()))
                .collect(),
            Location::Claim { claim, path } => {
                let mut names = Vec::new();
                claim::run(
                    self.home,
                    &claim,
                    &["list", &path],
                    &mut io::empty(),
                    &mut names,
                )
                .await?;
                Ok(serde_json::from_slice(&names)?)
            }
        };
        let mut names: Vec<String> = read()
            .await
            .with_context(|| format!("cannot list {folder}"))?;
        names.retain(|name| {
            prefixes.iter().any(|prefix| name.starts_with(prefix)) && !name.contains('/')
        });
        Ok(names)
    }
}

/// The file appears only with all of its `size`, and never in the place of another.
pub fn write_new(path: &Path, mut content: impl Read, size: u64) -> anyhow::Result<()> {
    let folder = folder_of(path);
    fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    let written = io::copy(&mut content, file.as_file_mut())?;
    ensure!(written == size, "only {written} of {size} bytes arrived");
    file.as_file().sync_all()?;
    file.persist_noclobber(path)
        .map_err(|refusal| refusal.error)?;
    Ok(File::open(folder)?.sync_all()?)
}
