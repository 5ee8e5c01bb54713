//! The member's volume. Data is only ever moved aside, until something better has taken its place.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::Context;

/// In a data folder: the number of the restore that it comes from.
const GENERATION: &str = "restore";
/// Followed by the number of the restore that took its place.
const SUPERSEDED: &str = "data.before-restore-";
const KEPT_SECONDS: u64 = 7 * 24 * 3600;

#[derive(Clone, Copy)]
pub struct Volume<'a>(pub &'a Path);

impl Volume<'_> {
    pub fn data(self) -> PathBuf {
        self.0.join("data")
    }

    /// Where etcd runs for a moment, with nobody else able to reach it.
    pub fn staging(self) -> PathBuf {
        self.0.join("staging")
    }

    pub fn incoming(self, restore: u64) -> PathBuf {
        self.0.join(format!("incoming-{restore}.db"))
    }

    /// etcd itself goes by its log to tell an old member from a new one. An unreadable folder is an error, and not an empty one.
    pub fn has_log(self) -> anyhow::Result<bool> {
        Ok(!files_in(&self.data().join("member/wal"), "wal")?.is_empty())
    }

    pub fn has_database(self) -> bool {
        self.data().join("member/snap/db").try_exists().unwrap_or(true)
    }

    pub fn generation(self) -> anyhow::Result<u64> {
        let path = self.data().join(GENERATION);
        match fs::read_to_string(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(0),
            text => text?.trim().parse().with_context(|| format!("{} holds no number", path.display())),
        }
    }

    /// Makes room for other data, and keeps the present one.
    pub fn set_aside(self, restore: u64) -> anyhow::Result<()> {
        let is_superseded = self.generation().is_ok_and(|generation| generation < restore);
        let aside =
            if is_superseded { self.0.join(format!("{SUPERSEDED}{restore}")) } else { self.damaged() };
        // Until a replacement has worked, the first damaged data is the one worth having.
        if files_in(&self.data().join("member"), "")?.is_empty() || !is_superseded && aside.try_exists()? {
            return remove(&self.data());
        }
        tracing::warn!(folder = %aside.display(), "moving the member's data aside");
        self.rename(&self.data(), &aside)
    }

    /// Restores are numbered by their time. A second attempt must not cost the data from before the first.
    pub fn drop_long_superseded(self, restore: u64) -> anyhow::Result<()> {
        let number = |folder: &Path| folder.file_name()?.to_str()?.strip_prefix(SUPERSEDED)?.parse().ok();
        let is_old = |folder: &PathBuf| {
            number(folder).is_some_and(|then| restore.saturating_sub(then) >= KEPT_SECONDS)
        };
        files_in(self.0, "")?.into_iter().filter(is_old).try_for_each(|folder| remove(&folder))
    }

    /// One that stayed could found a second cluster long after its restore.
    pub fn drop_incoming(self) -> anyhow::Result<()> {
        let leftovers = [files_in(self.0, ".part")?, files_in(self.0, ".db")?].concat();
        leftovers.iter().try_for_each(|file| {
            fs::remove_file(file).with_context(|| format!("cannot remove {}", file.display()))
        })
    }

    /// Without its database, etcd would replay a log that lacks the restored keys.
    pub fn is_usable(self, restore: u64) -> anyhow::Result<bool> {
        Ok(self.has_log()? && self.has_database() && self.generation()? >= restore)
    }

    /// Call this once three members vote.
    pub fn drop_damaged(self) -> anyhow::Result<()> {
        remove(&self.damaged())
    }

    /// An empty data folder.
    pub fn begin(self, folder: &Path, restore: u64) -> anyhow::Result<()> {
        use std::os::unix::fs::DirBuilderExt;
        remove(folder)?;
        // etcd warns of any other mode.
        fs::DirBuilder::new()
            .mode(0o700)
            .create(folder)
            .with_context(|| format!("cannot make {}", folder.display()))?;
        hostplane_runtime::file::replace(&folder.join(GENERATION), restore.to_string().as_bytes(), 0o600)?;
        Ok(File::open(folder)?.sync_all()?)
    }

    pub fn rename(self, from: &Path, to: &Path) -> anyhow::Result<()> {
        fs::rename(from, to)
            .with_context(|| format!("cannot move {} to {}", from.display(), to.display()))?;
        Ok(File::open(self.0)?.sync_all()?)
    }

    fn damaged(self) -> PathBuf {
        self.0.join("data.damaged")
    }
}

/// Those whose names end with `suffix`. A folder that is missing has none.
pub fn files_in(folder: &Path, suffix: &str) -> anyhow::Result<Vec<PathBuf>> {
    let listed = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let all: Vec<PathBuf> = match listed {
        Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
        listed => listed.with_context(|| format!("cannot list {}", folder.display()))?,
    };
    Ok(all.into_iter().filter(|path| path.to_string_lossy().ends_with(suffix)).collect())
}

pub fn remove(folder: &Path) -> anyhow::Result<()> {
    match fs::remove_dir_all(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        outcome => outcome.with_context(|| format!("cannot remove {}", folder.display())),
    }
}
