//! Reading, writing and listing backups, wherever they are kept.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::path::Path;

use anyhow::{Context, bail, ensure};
use hostplane_engine::Namespace;

use crate::bucket::Buckets;
use crate::location::folder_of;
use crate::names::{BEFORE_RESTORE, SUFFIX};
use crate::{Listed, Location, Origin, Series, claim};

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

    /// Those of every cluster that has had this name, the oldest first.
    pub async fn backups(
        &self,
        folder: &Location,
        namespace: &str,
        cluster: &str,
    ) -> anyhow::Result<Vec<Listed>> {
        let prefix = format!("{namespace}_{cluster}_");
        let names = self
            .list(folder, &[&prefix, &format!("{BEFORE_RESTORE}{prefix}")])
            .await?;
        let mut backups: Vec<_> = names
            .iter()
            .filter_map(|name| Listed::parse(name, &prefix))
            .collect();
        backups.sort_by_key(|backup| backup.taken_at);
        Ok(backups)
    }

    /// It refuses to choose among clusters of one name: the newest may be an empty successor's.
    pub async fn newest(
        &self,
        folder: &Location,
        namespace: &str,
        cluster: &str,
    ) -> anyhow::Result<Location> {
        let backups = self.backups(folder, namespace, cluster).await?.into_iter();
        let by_uid: BTreeMap<_, _> = backups
            .filter(|backup| backup.origin != Origin::BeforeRestore)
            .map(|backup| (backup.uid, backup.name))
            .collect();
        match &Vec::from_iter(by_uid.into_values())[..] {
            [] => bail!(
                "{folder} holds no backup of cluster {namespace}/{cluster}; one from before a restore is taken only by its name"
            ),
            [only] => Ok(folder.join(only)),
            several => bail!(
                "{folder} holds backups of {} clusters named {namespace}/{cluster}, so name a file; the newest of each: {}",
                several.len(),
                several.join(", ")
            ),
        }
    }

    /// Deletes all of the series but the newest `keep`, and never `spared`, whatever the clocks said.
    pub async fn prune(
        &self,
        folder: &Location,
        series: &Series,
        keep: usize,
        spared: &Location,
    ) -> anyhow::Result<Vec<Location>> {
        let mut names = self.list(folder, &[&series.prefix]).await?;
        names.retain(|name| series.has(name) && folder.join(name) != *spared);
        names.sort();
        let old: Vec<_> = names
            .iter()
            .rev()
            .skip(keep.saturating_sub(1))
            .map(|name| folder.join(name))
            .collect();
        for place in &old {
            let outcome = match place {
                Location::Path(path) => fs::remove_file(path).map_err(anyhow::Error::from),
                Location::Bucket {
                    storage,
                    bucket,
                    key,
                } => self.buckets.open(*storage, bucket).await?.delete(key).await,
                Location::Claim { .. } => bail!("only the schedule's own pod deletes from a claim"),
            };
            outcome.with_context(|| format!("cannot delete {place}"))?;
        }
        Ok(old)
    }

    /// The names in `folder` that begin with one of `prefixes`.
    async fn list(&self, folder: &Location, prefixes: &[&str]) -> anyhow::Result<Vec<String>> {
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
