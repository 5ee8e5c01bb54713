//! The places where backups can be, as users write them.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, ensure};
use hostplane_engine::object::is_dns_name;

use crate::names::SUFFIX;

/// A file or a folder, or their like in a bucket or on a claim.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Location {
    Path(PathBuf),
    /// In Azure, the bucket is a container.
    Bucket {
        storage: Storage,
        bucket: String,
        key: String,
    },
    /// A PersistentVolumeClaim beside the HostedCluster.
    Claim {
        claim: String,
        path: String,
    },
}

/// Whose protocol a bucket speaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    S3,
    Google,
    Azure,
}

impl Storage {
    pub fn of_scheme(scheme: &str) -> Option<Self> {
        [Self::S3, Self::Google, Self::Azure]
            .into_iter()
            .find(|storage| storage.scheme() == scheme)
    }

    fn scheme(self) -> &'static str {
        match self {
            Self::S3 => "s3",
            Self::Google => "gs",
            Self::Azure => "az",
        }
    }
}

impl FromStr for Location {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        const EXPECTED: &str =
            "expected a path, s3://BUCKET/PREFIX or pvc://CLAIM; gs:// and az:// are like s3://";
        ensure!(!text.is_empty(), EXPECTED);
        let Some((scheme, address)) = text.split_once("://") else {
            return Ok(Self::Path(text.into()));
        };
        let storage = match scheme {
            "pvc" => None,
            _ => Some(Storage::of_scheme(scheme).context(EXPECTED)?),
        };
        let (name, key) = address.split_once('/').unwrap_or((address, ""));
        // A URL cannot hold these.
        ensure!(
            key.split('/').all(|part| part != "." && part != ".."),
            "a key cannot have the part `.` or `..`"
        );
        let Some(storage) = storage else {
            ensure!(is_dns_name(name), "{name:?} is not the name of a claim");
            return Ok(Self::Claim {
                claim: name.into(),
                path: key.trim_matches('/').into(),
            });
        };
        let is_name = name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && name
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-._".contains(c));
        ensure!(is_name, "{name:?} is not the name of a bucket");
        let key = key.trim_end_matches('/');
        ensure!(
            key.is_empty() || key.split('/').all(|part| !part.is_empty()),
            "a key cannot have an empty part; copy any backups that are there to a prefix without `//`"
        );
        Ok(Self::Bucket {
            storage,
            bucket: name.into(),
            key: key.into(),
        })
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Path(path) => path.display().fmt(f),
            Self::Bucket {
                storage,
                bucket,
                key,
            } => write!(f, "{}://{bucket}/{key}", storage.scheme()),
            Self::Claim { claim, path } => write!(f, "pvc://{claim}/{path}"),
        }
    }
}

impl Location {
    /// Whether it names one backup, and not a place for many.
    pub fn is_backup(&self) -> bool {
        self.to_string().ends_with(SUFFIX) || matches!(self, Self::Path(path) if path.is_file())
    }

    pub fn join(&self, name: &str) -> Self {
        self.moved(
            |folder| folder.join(name),
            |key| {
                if key.is_empty() {
                    name.into()
                } else {
                    format!("{key}/{name}")
                }
            },
        )
    }

    pub fn parent(&self) -> Self {
        self.moved(
            |path| folder_of(path).into(),
            |key| key.rsplit_once('/').unwrap_or_default().0.into(),
        )
    }

    fn moved(&self, local: impl Fn(&Path) -> PathBuf, remote: impl Fn(&str) -> String) -> Self {
        match self {
            Self::Path(path) => Self::Path(local(path)),
            Self::Bucket {
                storage,
                bucket,
                key,
            } => Self::Bucket {
                storage: *storage,
                bucket: bucket.clone(),
                key: remote(key),
            },
            Self::Claim { claim, path } => Self::Claim {
                claim: claim.clone(),
                path: remote(path),
            },
        }
    }
}

pub(crate) fn folder_of(path: &Path) -> &Path {
    path.parent()
        .filter(|parent| !parent.as_os_str().is_empty())
        .unwrap_or(Path::new("."))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_place_keeps_its_scheme_and_an_unknown_one_is_refused() {
        for scheme in ["s3", "gs", "az", "pvc"] {
            let place: Location = format!("{scheme}://b/a/").parse().unwrap();
            assert_eq!(place.join("n").to_string(), format!("{scheme}://b/a/n"));
            assert!(format!("{scheme}://b/../a").parse::<Location>().is_err());
            assert!(format!("{scheme}://b?x/a").parse::<Location>().is_err());
        }
        assert!("https://b/a".parse::<Location>().is_err());
    }
}
