//! The member's volume. Data is only ever moved aside, until something better has taken its place.
//!
//! | Name | Content |
//! |---|---|
//! | `data` | etcd's folder `member`, and our [`Note`]s about it |
//! | `data.damaged` | What a replacement took the place of |
//! | `data.before-restore-N`, `data.undone-N` | What restore N replaced; what it brought, if it was taken back |
//! | `incoming-N.db`, `staged-N` | The snapshot of restore N; the folder that was made of it |
//! | `before-restore-N.backup` | The backup of what restore N replaces, until a command fetches it |
//! | `staging`, `work` | Where the launcher, and a job beside it, run an etcd that nobody can reach |

use std::fs::{self, File};
use std::io::ErrorKind;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::Context;

const SUPERSEDED: &str = "data.before-restore-";
const UNDONE: &str = "data.undone-";
const INCOMING: &str = "incoming-";
const STAGED: &str = "staged-";
const WAY_BACK: &str = "before-restore-";
const KEPT_SECONDS: u64 = 7 * 24 * 3600;

pub const DATABASE: &str = "member/snap/db";
pub const LOG: &str = "member/wal";
pub const SNAPSHOTS: &str = "member/snap";

/// A small file in a data folder.
#[derive(Clone, Copy)]
pub enum Note {
    /// The number of the restore that the data comes from.
    Generation,
    /// The signature of the last program that made or served it.
    ServedBy,
    /// The checksum of its records when etcd last stopped.
    Seal,
    /// Why it must not be served.
    Damage,
    /// When its log was last written before this start. It is there until the member has a quorum.
    LastWrite,
    /// It is there from joining until the member votes.
    Learner,
}

impl Note {
    fn path(self, folder: &Path) -> PathBuf {
        folder.join(match self {
            Self::Generation => "restore",
            Self::ServedBy => "served-by",
            Self::Seal => "seal",
            Self::Damage => "damage",
            Self::LastWrite => "last-write",
            Self::Learner => "learner",
        })
    }

    pub fn read(self, folder: &Path) -> anyhow::Result<Option<String>> {
        match fs::read_to_string(self.path(folder)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            text => text
                .map(Some)
                .with_context(|| format!("cannot read {}", self.path(folder).display())),
        }
    }

    pub fn remove(self, folder: &Path) -> anyhow::Result<()> {
        remove(&self.path(folder))
    }

    pub fn write(self, folder: &Path, text: &str) -> anyhow::Result<()> {
        let write = || {
            hostplane_runtime::file::replace(&self.path(folder), text.as_bytes(), 0o600)?;
            File::open(folder)?.sync_all()
        };
        write().with_context(|| format!("cannot write {}", self.path(folder).display()))
    }
}

#[derive(Clone, Copy)]
pub struct Volume<'a>(pub &'a Path);

impl Volume<'_> {
    pub fn data(self) -> PathBuf {
        self.0.join("data")
    }

    pub fn staging(self) -> PathBuf {
        self.0.join("staging")
    }

    pub fn work(self) -> PathBuf {
        self.0.join("work")
    }

    pub fn incoming(self, restore: u64) -> PathBuf {
        self.0.join(format!("{INCOMING}{restore}.db"))
    }

    pub fn staged(self, restore: u64) -> PathBuf {
        self.0.join(format!("{STAGED}{restore}"))
    }

    pub fn way_back(self, restore: u64) -> PathBuf {
        self.0.join(format!("{WAY_BACK}{restore}.backup"))
    }

    /// etcd itself goes by its log to tell an old member from a new one. An unreadable folder is an error, and not an empty one.
    pub fn has_log(self) -> anyhow::Result<bool> {
        Ok(!files_in(&self.data().join(LOG), "wal")?.is_empty())
    }

    pub fn has_database(self) -> bool {
        self.data().join(DATABASE).try_exists().unwrap_or(true)
    }

    /// Without its database, etcd would replay a log that lacks the restored keys.
    pub fn is_whole(self) -> bool {
        self.has_log().unwrap_or(true) && self.has_database()
    }

    pub fn is_usable(self, restore: u64) -> anyhow::Result<bool> {
        let is_whole = self.has_log()? && self.has_database();
        Ok(is_whole && self.generation()? >= restore && Note::Damage.read(&self.data())?.is_none())
    }

    pub fn database_bytes(self) -> u64 {
        self.data()
            .join(DATABASE)
            .metadata()
            .map_or(0, |database| database.len())
    }

    pub fn free_bytes(self) -> anyhow::Result<u64> {
        let system = rustix::fs::statvfs(self.0)
            .with_context(|| format!("cannot measure {}", self.0.display()))?;
        Ok(system.f_bavail.saturating_mul(system.f_frsize))
    }

    pub fn generation(self) -> anyhow::Result<u64> {
        let text = Note::Generation.read(&self.data())?;
        text.map_or(Ok(0), |text| {
            text.trim()
                .parse()
                .context("the data's file `restore` holds no number")
        })
    }

    /// Makes room for other data, and keeps the present one.
    pub fn set_aside(self, restore: u64) -> anyhow::Result<()> {
        let is_superseded = self
            .generation()
            .is_ok_and(|generation| generation < restore);
        let aside = if is_superseded {
            self.0.join(format!("{SUPERSEDED}{restore}"))
        } else {
            self.damaged()
        };
        // Until a replacement has worked, the first data is the one worth having.
        if files_in(&self.data().join("member"), "")?.is_empty() || aside.try_exists()? {
            return remove(&self.data());
        }
        tracing::warn!(folder = %aside.display(), "moving the member's data aside");
        self.rename(&self.data(), &aside)
    }

    /// Returns to the data from before a restore, if this member had left it.
    pub fn undo(self, restore: u64) -> anyhow::Result<()> {
        if self
            .generation()
            .is_ok_and(|generation| generation == restore)
        {
            let aside = self.0.join(format!("{UNDONE}{restore}"));
            remove(&aside)?;
            self.rename(&self.data(), &aside)?;
        }
        let former = self.0.join(format!("{SUPERSEDED}{restore}"));
        if former.try_exists()? && !self.has_log()? {
            tracing::warn!(restore, "returning to the data from before the restore");
            remove(&self.data())?;
            self.rename(&former, &self.data())?;
        }
        self.drop_numbered(&[INCOMING, STAGED, WAY_BACK], |number| number == restore)
    }

    /// Restores are numbered by their time. A second attempt must not cost the data from before the first.
    pub fn drop_long_superseded(self, now: u64) -> anyhow::Result<()> {
        self.drop_numbered(&[SUPERSEDED, UNDONE, WAY_BACK], |then| {
            now.saturating_sub(then) >= KEPT_SECONDS
        })
    }

    /// What was on its way to becoming the data. Left there, it could found a second cluster one day.
    pub fn drop_arrivals(self, is_over: impl Fn(u64) -> bool) -> anyhow::Result<()> {
        self.drop_numbered(&[INCOMING, STAGED], is_over)
    }

    /// All that the jobs have made for a restore.
    pub fn discard(self, restore: u64) -> anyhow::Result<()> {
        remove(&self.work())?;
        self.drop_numbered(&[INCOMING, STAGED, WAY_BACK], |number| number == restore)
    }

    /// Whether a restore is at work here, which an exit would cut off.
    pub fn has_arrivals(self) -> anyhow::Result<bool> {
        Ok(!self.numbered(&[INCOMING, STAGED])?.is_empty() || self.work().try_exists()?)
    }

    /// Call this once three members vote.
    pub fn drop_damaged(self) -> anyhow::Result<()> {
        remove(&self.damaged())
    }

    /// An empty data folder.
    pub fn begin(self, folder: &Path, restore: u64) -> anyhow::Result<()> {
        remove(folder)?;
        // etcd warns of any other mode.
        let made = fs::DirBuilder::new().mode(0o700).create(folder);
        made.with_context(|| format!("cannot make {}", folder.display()))?;
        Note::Generation.write(folder, &restore.to_string())
    }

    pub fn rename(self, from: &Path, to: &Path) -> anyhow::Result<()> {
        fs::rename(from, to)
            .with_context(|| format!("cannot move {} to {}", from.display(), to.display()))?;
        Ok(File::open(self.0)?.sync_all()?)
    }

    fn damaged(self) -> PathBuf {
        self.0.join("data.damaged")
    }

    /// The entries whose names are one of `prefixes`, a number, and perhaps a dot and more.
    fn numbered(self, prefixes: &[&str]) -> anyhow::Result<Vec<(u64, PathBuf)>> {
        let number = |path: &Path| {
            let name = path.file_name()?.to_str()?;
            prefixes
                .iter()
                .find_map(|prefix| name.strip_prefix(prefix))?
                .split('.')
                .next()?
                .parse()
                .ok()
        };
        Ok(files_in(self.0, "")?
            .into_iter()
            .filter_map(|path| Some((number(&path)?, path)))
            .collect())
    }

    fn drop_numbered(self, prefixes: &[&str], is_over: impl Fn(u64) -> bool) -> anyhow::Result<()> {
        self.numbered(prefixes)?
            .iter()
            .filter(|(number, _)| is_over(*number))
            .try_for_each(|(_, path)| remove(path))
    }
}

/// Those whose names end with `suffix`. A folder that is missing has none.
pub fn files_in(folder: &Path, suffix: &str) -> anyhow::Result<Vec<PathBuf>> {
    let listed =
        fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let all: Vec<PathBuf> = match listed {
        Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
        listed => listed.with_context(|| format!("cannot list {}", folder.display()))?,
    };
    Ok(all
        .into_iter()
        .filter(|path| path.to_string_lossy().ends_with(suffix))
        .collect())
}

/// A file, or a folder with all in it.
pub fn remove(path: &Path) -> anyhow::Result<()> {
    match if path.is_dir() {
        fs::remove_dir_all(path)
    } else {
        fs::remove_file(path)
    } {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        outcome => outcome.with_context(|| format!("cannot remove {}", path.display())),
    }
}
