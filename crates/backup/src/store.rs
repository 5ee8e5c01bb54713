//! Where backups are kept: a folder, or a bucket.

use std::fmt;
use std::fs::{self, File};
use std::io::{self, Seek};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, ensure};
use hostplane_aws::{Session, Variables};
use hostplane_reconcile::object::Fields;
use jiff::Timestamp;

use crate::Contents;

const SUFFIX: &str = ".backup";

/// A file or a folder, or their like in a bucket.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Location {
    Path(PathBuf),
    S3 { bucket: String, key: String },
}

impl FromStr for Location {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        let Some(address) = text.strip_prefix("s3://") else {
            ensure!(!text.is_empty() && !text.contains("://"), "expected a path or s3://BUCKET/PREFIX");
            return Ok(Self::Path(text.into()));
        };
        let (bucket, key) = address.split_once('/').unwrap_or((address, ""));
        let is_name = bucket.starts_with(|c: char| c.is_ascii_alphanumeric())
            && bucket.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c));
        ensure!(is_name, "{bucket:?} is not the name of a bucket");
        // A URL cannot hold these.
        ensure!(
            key.split('/').all(|part| part != "." && part != ".."),
            "a key cannot have the part `.` or `..`"
        );
        Ok(Self::S3 { bucket: bucket.into(), key: key.trim_end_matches('/').into() })
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Path(path) => path.display().fmt(f),
            Self::S3 { bucket, key } => write!(f, "s3://{bucket}/{key}"),
        }
    }
}

impl Location {
    /// Whether it names one backup, and not a place for many.
    pub fn is_backup(&self) -> bool {
        self.to_string().ends_with(SUFFIX) || matches!(self, Self::Path(path) if path.is_file())
    }

    pub fn join(&self, name: &str) -> Self {
        match self {
            Self::Path(folder) => Self::Path(folder.join(name)),
            Self::S3 { bucket, key } if key.is_empty() => {
                Self::S3 { bucket: bucket.clone(), key: name.into() }
            }
            Self::S3 { bucket, key } => Self::S3 { bucket: bucket.clone(), key: format!("{key}/{name}") },
        }
    }

    pub fn parent(&self) -> Self {
        match self {
            Self::Path(path) => Self::Path(folder_of(path).into()),
            Self::S3 { bucket, key } => {
                Self::S3 { bucket: bucket.clone(), key: key.rsplit_once('/').unwrap_or_default().0.into() }
            }
        }
    }
}

/// Files whose names differ only in a time, by which they sort.
pub struct Series {
    prefix: String,
    suffix: &'static str,
}

impl Series {
    /// With its UID, so that neither a restored copy nor a later cluster of the same name prunes these.
    pub fn of_cluster(Contents { cluster, uid, .. }: &Contents) -> Self {
        Self { prefix: format!("{}_{}_{uid:.8}_", cluster.namespace(), cluster.name()), suffix: SUFFIX }
    }

    /// Retention leaves those alone that a user has asked for.
    pub fn manual(self) -> Self {
        Self { prefix: self.prefix + "manual_", ..self }
    }

    pub fn of_snapshots() -> Self {
        Self { prefix: String::new(), suffix: ".db" }
    }

    pub fn name_at(&self, time: Timestamp) -> String {
        format!("{}{}{}", self.prefix, time.strftime("%Y%m%dT%H%M%SZ"), self.suffix)
    }

    /// No retention deletes it, and no restore picks it unasked.
    pub fn name_before_restore(&self, time: Timestamp) -> String {
        format!("before-restore_{}", self.name_at(time))
    }

    fn has(&self, name: &str) -> bool {
        let time = name.strip_prefix(&self.prefix).and_then(|rest| rest.strip_suffix(self.suffix));
        time.is_some_and(|time| time.len() >= 10 && time.chars().all(|c| matches!(c, '0'..='9' | 'T' | 'Z')))
    }
}

/// Takes its credentials and S3's address from the variables `AWS_*`.
pub struct Store {
    session: Session,
    region: String,
    tags: Vec<(String, String)>,
}

impl Default for Store {
    fn default() -> Self {
        Self::new(String::new(), Vec::new())
    }
}

impl Store {
    /// An empty region stands for that of the variables.
    pub fn new(region: String, tags: Vec<(String, String)>) -> Self {
        Self { session: Session::new(Variables::read()), region, tags }
    }

    /// Not every S3 server can refuse to replace an object, so ask before a name that a user chose.
    pub async fn check_is_free(&self, place: &Location) -> anyhow::Result<()> {
        let is_taken = match place {
            Location::Path(path) => path.try_exists()?,
            Location::S3 { bucket, key } => self
                .bucket(bucket)
                .list(key)
                .await
                .with_context(|| format!("cannot look for {place}"))?
                .contains(key),
        };
        ensure!(!is_taken, "{place} exists, and no backup is ever replaced");
        Ok(())
    }

    /// It appears whole, or not at all.
    pub async fn put(&self, place: &Location, content: File) -> anyhow::Result<()> {
        let outcome = match place {
            Location::Path(path) => write_new(path, content).map_err(anyhow::Error::from),
            Location::S3 { bucket, key } => {
                self.bucket(bucket).put(key, content, &self.tags).await.map_err(Into::into)
            }
        };
        outcome.with_context(|| format!("cannot write {place}"))
    }

    pub async fn get(&self, place: &Location) -> anyhow::Result<File> {
        let read = async || match place {
            Location::Path(path) => Ok(File::open(path)?),
            Location::S3 { bucket, key } => {
                let mut copy = tempfile::tempfile()?;
                self.bucket(bucket).get(key, &mut copy).await?;
                copy.rewind()?;
                anyhow::Ok(copy)
            }
        };
        read().await.with_context(|| format!("cannot read {place}"))
    }

    /// Of whichever cluster has had this name.
    pub async fn newest(
        &self,
        folder: &Location,
        namespace: &str,
        cluster: &str,
    ) -> anyhow::Result<Location> {
        let mut names = self.list(folder, &format!("{namespace}_{cluster}_")).await?;
        names.retain(|name| name.ends_with(SUFFIX));
        let newest = names.iter().max_by_key(|name| name.rsplit('_').next());
        Ok(folder.join(
            newest.with_context(|| format!("{folder} holds no backup of cluster {namespace}/{cluster}"))?,
        ))
    }

    /// Deletes all of the series but the newest `keep`, and never `spared`, whatever the clocks said.
    pub async fn prune(
        &self,
        folder: &Location,
        series: &Series,
        keep: usize,
        spared: &Location,
    ) -> anyhow::Result<Vec<Location>> {
        let mut names = self.list(folder, &series.prefix).await?;
        names.retain(|name| series.has(name) && folder.join(name) != *spared);
        names.sort();
        let old: Vec<_> =
            names.iter().rev().skip(keep.saturating_sub(1)).map(|name| folder.join(name)).collect();
        for place in &old {
            let outcome = match place {
                Location::Path(path) => fs::remove_file(path).map_err(anyhow::Error::from),
                Location::S3 { bucket, key } => self.bucket(bucket).delete(key).await.map_err(Into::into),
            };
            outcome.with_context(|| format!("cannot delete {place}"))?;
        }
        Ok(old)
    }

    /// The names in `folder` that begin with `prefix`.
    async fn list(&self, folder: &Location, prefix: &str) -> anyhow::Result<Vec<String>> {
        let read = async || match folder.join("") {
            Location::S3 { bucket, key: inside } => {
                let keys = self.bucket(&bucket).list(&format!("{inside}{prefix}")).await?;
                anyhow::Ok(
                    keys.iter().filter_map(|key| key.strip_prefix(&inside)).map(String::from).collect(),
                )
            }
            Location::Path(path) => fs::read_dir(path)?
                .map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()))
                .collect(),
        };
        let mut names: Vec<String> = read().await.with_context(|| format!("cannot list {folder}"))?;
        names.retain(|name| name.starts_with(prefix) && !name.contains('/'));
        Ok(names)
    }

    fn bucket<'a>(&'a self, name: &'a str) -> hostplane_aws::Bucket<'a> {
        self.session.client(&self.region).bucket(name)
    }
}

fn write_new(path: &Path, mut content: File) -> io::Result<()> {
    let folder = folder_of(path);
    fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    io::copy(&mut content, file.as_file_mut())?;
    file.as_file().sync_all()?;
    file.persist_noclobber(path)?;
    File::open(folder)?.sync_all()
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
