//! Files out of images, kept on disk between generations.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::anyhow;
use hostplane_release::registry::{Digest, Extracted, Registry, Selection};
use parking_lot::Mutex;

use super::folders::{Home, failure};

/// Three images make a release.
const CAPACITY: usize = 12;

/// Locked while it is filled or checked, so that pools of one release share a download.
type Entry = Arc<tokio::sync::Mutex<Option<Arc<Extracted>>>>;

pub struct Images {
    registry: Registry,
    work_dir: PathBuf,
    timeout: Duration,
    /// The one used last is at the end.
    entries: Mutex<Vec<((Digest, Selection), Entry)>>,
    home: OnceLock<Home>,
}

pub struct Fetched {
    /// The image's name, or its mirror's.
    pub served_as: String,
    /// They stay on disk while this is held.
    pub files: Arc<Extracted>,
}

impl Images {
    pub fn new(registry: Registry, work_dir: PathBuf, timeout: Duration) -> Self {
        Self {
            registry,
            work_dir,
            timeout,
            entries: Mutex::default(),
            home: OnceLock::new(),
        }
    }

    pub fn home(&self) -> anyhow::Result<&Path> {
        if let Some(home) = self.home.get() {
            return Ok(home.path());
        }
        // The programs run in other folders, so their paths must be absolute.
        let home = std::path::absolute(&self.work_dir).and_then(|work_dir| Home::new_in(&work_dir));
        let home = home.map_err(failure("use --work-dir", &self.work_dir.to_string_lossy()))?;
        Ok(self.home.get_or_init(|| home).path())
    }

    /// The manifest is read each time, so a tag may move, and the pull secret must still be good.
    pub async fn fetch(
        &self,
        name: &str,
        pull_secret: &[u8],
        selection: Selection,
        to_run: bool,
    ) -> anyhow::Result<Fetched> {
        let fetch = async {
            let image = self.registry.open(name, pull_secret).await?;
            let entry = self.entry((image.digest().clone(), selection.clone()));
            let mut entry = entry.lock().await;
            if let Some(files) = entry.clone() {
                if is_intact(files.clone()).await {
                    return Ok(Fetched {
                        served_as: image.served_as(),
                        files,
                    });
                }
                tracing::warn!(
                    image = name,
                    "the cached files have changed; fetching them again"
                );
                *entry = None;
            }
            if to_run {
                image.require_own_architecture().await?;
            }
            let files = entry
                .insert(Arc::new(image.extract(selection, self.home()?).await?))
                .clone();
            Ok(Fetched {
                served_as: image.served_as(),
                files,
            })
        };
        let late = |_| {
            anyhow!(
                "cannot read image {name}: it takes longer than {:?}",
                self.timeout
            )
        };
        tokio::time::timeout(self.timeout, fetch)
            .await
            .map_err(late)?
    }

    fn entry(&self, key: (Digest, Selection)) -> Entry {
        let mut entries = self.entries.lock();
        // What a failed download has left must not push good entries out.
        entries.retain(|(_, entry)| {
            Arc::strong_count(entry) > 1 || entry.try_lock().is_ok_and(|files| files.is_some())
        });
        let known = entries.iter().position(|(known, _)| *known == key);
        let entry = known
            .map(|index| entries.remove(index).1)
            .unwrap_or_default();
        if entries.len() >= CAPACITY {
            entries.remove(0);
        }
        entries.push((key, entry.clone()));
        entry
    }
}

async fn is_intact(extracted: Arc<Extracted>) -> bool {
    let check = move || {
        extracted.files().iter().all(|(path, digest)| {
            File::open(extracted.folder().join(path))
                .and_then(Digest::of_reader)
                .is_ok_and(|found| found == *digest)
        })
    };
    tokio::task::spawn_blocking(check).await.unwrap_or(false)
}
