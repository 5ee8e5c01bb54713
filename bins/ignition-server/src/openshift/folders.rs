//! The folders in `--work-dir`. They hold credentials, so only their owner may enter.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};
use tempfile::TempDir;

const HOME_PREFIX: &str = "hostplane-payloads-";
/// Made once a home is locked, so that a new one is never taken for an abandoned one.
const MARKER: &str = "locked-while-in-use";

/// All that this process keeps on disk.
pub struct Home {
    folder: TempDir,
    _lock: File,
}

impl Home {
    /// Also removes what killed servers have left, since a pod's volume outlives its containers.
    pub fn new_in(work_dir: &Path) -> io::Result<Self> {
        for entry in fs::read_dir(work_dir)?.flatten() {
            let path = entry.path();
            if entry.file_name().to_string_lossy().starts_with(HOME_PREFIX)
                && path.join(MARKER).exists()
                && File::open(&path).is_ok_and(|folder| folder.try_lock().is_ok())
            {
                let _ = fs::remove_dir_all(path);
            }
        }
        let folder = private_folder(HOME_PREFIX, work_dir)?;
        let lock = File::open(folder.path())?;
        lock.try_lock()?;
        File::create(folder.path().join(MARKER))?;
        Ok(Self {
            folder,
            _lock: lock,
        })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

/// The folder of one generation, removed when this is dropped. Paths are relative to it.
pub struct Work(TempDir);

impl Work {
    pub fn new_in(home: &Path) -> anyhow::Result<Self> {
        let work =
            Self(private_folder("get-payload", home).map_err(failure("make", "the work folder"))?);
        work.make_folders(["bin", "config", "mco", "mcc", "mcs", "tmp"])?;
        Ok(work)
    }

    pub fn root(&self) -> &Path {
        self.0.path()
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.root().join(path)
    }

    pub fn make_folders(
        &self,
        folders: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> anyhow::Result<()> {
        folders.into_iter().try_for_each(|folder| {
            let folder = folder.as_ref();
            DirBuilder::new()
                .recursive(true)
                .mode(0o700)
                .create(self.path(folder))
                .map_err(failure("make", folder))
        })
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) -> anyhow::Result<()> {
        self.create(path)
            .and_then(|mut file| file.write_all(content.as_ref()))
            .map_err(failure("write", path))
    }

    /// Copies a file under its own name.
    pub fn copy_into(&self, folder: &str, file: &str) -> anyhow::Result<()> {
        let target = format!("{folder}/{}", file.rsplit('/').next().unwrap_or(file));
        let copy = || {
            io::copy(
                &mut File::open(self.path(file))?,
                &mut self.create(&target)?,
            )
        };
        copy().map(drop).map_err(failure("copy", file))
    }

    /// A hard link costs no space, and outlives the cache's own copy.
    pub fn link(&self, path: &str, original: &Path) -> anyhow::Result<()> {
        self.make_folders(path.rsplit_once('/').map(|(folder, _)| folder))?;
        let target = self.path(path);
        let linked =
            fs::hard_link(original, &target).or_else(|_| fs::copy(original, &target).map(drop));
        linked.map_err(failure("write", path))
    }

    /// The paths of the regular files directly in a folder.
    pub fn files_in(&self, folder: &str) -> anyhow::Result<Vec<String>> {
        let entries =
            fs::read_dir(self.path(folder)).with_context(|| format!("cannot read {folder}"))?;
        let files = entries
            .flatten()
            .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_file()));
        Ok(files
            .map(|entry| format!("{folder}/{}", entry.file_name().to_string_lossy()))
            .collect())
    }

    fn create(&self, path: &str) -> io::Result<File> {
        File::options()
            .write(true)
            .create(true)
            .truncate(true)
            .mode(0o600)
            .open(self.path(path))
    }
}

fn private_folder(prefix: &str, parent: &Path) -> io::Result<TempDir> {
    tempfile::Builder::new()
        .prefix(prefix)
        .permissions(Permissions::from_mode(0o700))
        .tempdir_in(parent)
}

/// The kind alone, since the full text may name a random folder.
pub fn failure<'a>(verb: &'a str, what: &'a str) -> impl FnOnce(io::Error) -> anyhow::Error + 'a {
    move |error| anyhow!("cannot {verb} {what}: {}", error.kind())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_abandoned_home_is_removed() {
        let work_dir = tempfile::tempdir().unwrap();
        let [live, killed] = [(); 2].map(|()| Home::new_in(work_dir.path()).unwrap());
        let Home { folder, _lock } = killed;
        let (abandoned, foreign) = (folder.keep(), work_dir.path().join("cache-of-another"));
        drop(_lock);
        fs::create_dir(&foreign).unwrap();
        Home::new_in(work_dir.path()).unwrap();
        assert_eq!(
            [live.path(), &abandoned, &foreign].map(Path::exists),
            [true, false, true]
        );
    }
}
