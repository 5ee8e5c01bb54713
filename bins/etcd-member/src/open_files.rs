//! A deleted file lasts while somebody has it open. etcd ends soon after its folder goes, so the launcher holds on too.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Seek};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;
use hostplane_runtime::describe;
use tokio::time::sleep;

use crate::volume::{DATABASE, LOG, SNAPSHOTS, Volume, files_in};

const INTERVAL: Duration = Duration::from_millis(500);
const RETRY: Duration = Duration::from_secs(5);

/// By their paths in the data folder.
type Files = BTreeMap<PathBuf, File>;

/// Those of the last two looks, since a deletion may have been under way during one.
#[derive(Default)]
pub struct OpenFiles([Files; 2]);

impl OpenFiles {
    /// Follows the member's files, and returns once its log or its database has gone.
    pub async fn until_gone(&mut self, volume: Volume<'_>) {
        loop {
            let present = open_all(&volume.data()).unwrap_or_default();
            if !volume.is_whole() && !self.0[1].is_empty() {
                return;
            } else if volume.is_whole() && present.contains_key(Path::new(DATABASE)) {
                self.0 = [std::mem::take(&mut self.0[1]), present];
            }
            sleep(INTERVAL).await;
        }
    }

    /// Call this once etcd has ended. It may be the only copy, so this goes on until the volume takes it.
    pub async fn put_back(self, volume: Volume<'_>, restore: u64) {
        let files: Files = self.0.into_iter().flatten().collect();
        if files.is_empty() {
            return;
        }
        while let Err(error) = write_all(&files, volume, restore) {
            tracing::error!(
                error = describe(&*error),
                "cannot put the member's files back; they end with this container"
            );
            sleep(RETRY).await;
        }
        tracing::warn!("the member's files were deleted while it ran, and are back");
    }
}

fn open_all(data: &Path) -> anyhow::Result<Files> {
    let mut files = Files::new();
    for folder in ["", SNAPSHOTS, LOG] {
        for path in files_in(&data.join(folder), "")? {
            let name = path.strip_prefix(data)?;
            if path.is_file() && !name.to_string_lossy().contains("tmp") {
                files.insert(name.into(), File::open(&path)?);
            }
        }
    }
    Ok(files)
}

fn write_all(files: &Files, volume: Volume, restore: u64) -> anyhow::Result<()> {
    let staging = volume.staging();
    volume.begin(&staging, restore)?;
    [SNAPSHOTS, LOG]
        .iter()
        .try_for_each(|folder| fs::create_dir_all(staging.join(folder)))?;
    for (name, mut file) in files {
        let mut copy = File::create(staging.join(name))
            .with_context(|| format!("cannot make {}", name.display()))?;
        file.rewind()?;
        io::copy(&mut file, &mut copy)?;
        copy.sync_all()?;
    }
    [SNAPSHOTS, LOG, "member", ""]
        .iter()
        .try_for_each(|folder| File::open(staging.join(folder))?.sync_all())?;
    volume.set_aside(0)?;
    volume.rename(&staging, &volume.data())
}
