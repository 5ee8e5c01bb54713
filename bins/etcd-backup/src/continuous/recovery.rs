//! The jobs by which an automatic recovery gets the latest state. The operator has no way to the backups.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use anyhow::{Context, ensure};
use hostplane_api::continuous_backup::Assembly;
use hostplane_backup::continuous::{Assembled, Moment};
use hostplane_backup::{Backup, Contents, Draft, key_secret};
use hostplane_etcd::ReadAt;

use super::Follower;

pub async fn assemble(follower: &Follower<'_>) -> anyhow::Result<()> {
    let (hosted, folder) = (&follower.hosted, follower.hosted.flags.folder());
    let find_key = async |id: &str| {
        ensure!(
            hosted.key.id() == id,
            "its key is not in {}",
            key_secret(hosted.name)
        );
        Ok(hosted.key.clone())
    };
    let timeline = follower.timeline().await?;
    let Assembled { backup, faults, .. } =
        timeline.assemble(Moment::Latest, find_key, folder).await?;
    // The cluster keeps its keys, so the data has to open with those.
    let (taken_at, present) = (
        backup.contents.taken_at,
        Contents::collect(hosted.home(), hosted.name).await?,
    );
    let mut backup = Backup {
        contents: present,
        ..backup
    }
    .filtered(folder, |_| true)?;
    let file = tempfile::NamedTempFile::new_in(folder)?;
    let mut draft = Draft::new(file.reopen()?, &hosted.key, &backup.contents)?;
    io::copy(backup.snapshot.reader(), draft.snapshot())?;
    draft.finish(&hosted.key)?;
    file.persist(path(follower))?;
    let assembly = Assembly {
        taken_at,
        revision: backup.revision,
        snapshot_bytes: backup.snapshot.size()?,
        faults,
    };
    hostplane_runtime::print(&serde_json::to_vec(&assembly)?)
}

pub fn send(follower: &Follower) -> anyhow::Result<()> {
    let file = File::open(path(follower)).context("nothing has been assembled")?;
    fs::remove_file(path(follower))?;
    let mut snapshot = Backup::verify(file, &follower.hosted.key)?.snapshot;
    let mut output = BufWriter::new(io::stdout().lock());
    io::copy(snapshot.reader(), &mut output)?;
    Ok(output.flush()?)
}

fn path(follower: &Follower) -> PathBuf {
    follower.hosted.flags.folder().join("assembled.backup")
}
