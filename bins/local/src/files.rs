//! File operations whose errors name the path, and whose results are never half written.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::Path;

use anyhow::Context;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// How the name of a file begins until it is complete.
pub const UNFINISHED_PREFIX: &str = ".hostplane-unfinished-";

#[derive(Clone, Copy)]
pub enum Access {
    Everyone,
    OwnerOnly,
}

/// Modes are set on purpose here, and a stricter mask would lock pods' users out of their files.
pub fn use_standard_umask() {
    rustix::process::umask(rustix::fs::Mode::from_raw_mode(0o022));
}

/// Makes a folder and those above it.
pub fn make_dir(path: &Path, access: Access) -> anyhow::Result<()> {
    let mode = match access {
        Access::Everyone => 0o755,
        Access::OwnerOnly => 0o700,
    };
    let parents = path.parent().map_or(Ok(()), fs::create_dir_all);
    parents
        .and_then(|()| DirBuilder::new().recursive(true).mode(mode).create(path))
        .with_context(|| format!("cannot make the folder {}", path.display()))
}

/// Replaces `path` in one step with what `fill` writes.
pub fn write_with(
    path: &Path,
    access: Access,
    fill: impl FnOnce(&mut File) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let mode = match access {
        Access::Everyone => 0o644,
        Access::OwnerOnly => 0o600,
    };
    let replace = || {
        let folder = path.parent().context("it has no folder")?;
        fs::create_dir_all(folder)?;
        let mut file = tempfile::Builder::new()
            .prefix(UNFINISHED_PREFIX)
            .tempfile_in(folder)?;
        fill(file.as_file_mut())?;
        file.as_file()
            .set_permissions(Permissions::from_mode(mode))?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        anyhow::Ok(())
    };
    replace().with_context(|| format!("cannot write {}", path.display()))
}

pub fn write(path: &Path, access: Access, content: impl AsRef<[u8]>) -> anyhow::Result<()> {
    write_with(path, access, |file| Ok(file.write_all(content.as_ref())?))
}

pub fn write_json(path: &Path, value: &impl Serialize) -> anyhow::Result<()> {
    write(
        path,
        Access::Everyone,
        serde_json::to_string_pretty(value)? + "\n",
    )
}

/// `None` if there is no such file.
pub fn read(path: &Path) -> anyhow::Result<Option<String>> {
    if_found(fs::read_to_string(path)).with_context(|| format!("cannot read {}", path.display()))
}

pub fn read_json<T: DeserializeOwned>(path: &Path) -> anyhow::Result<Option<T>> {
    let parsed = read(path)?.map(|text| serde_json::from_str(&text));
    parsed
        .transpose()
        .with_context(|| format!("{} is damaged", path.display()))
}

/// Removes a file or a whole folder, if it is there. Links are not followed.
pub fn remove(path: &Path) -> anyhow::Result<()> {
    let removal = fs::symlink_metadata(path).and_then(|found| {
        if found.is_dir() {
            fs::remove_dir_all(path)
        } else {
            fs::remove_file(path)
        }
    });
    if_found(removal)
        .map(drop)
        .with_context(|| format!("cannot remove {}", path.display()))
}

/// The names in a folder, sorted; none if there is no such folder.
pub fn list(folder: &Path) -> anyhow::Result<Vec<String>> {
    let names = fs::read_dir(folder).and_then(|entries| {
        entries
            .map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()))
            .collect()
    });
    let mut names: Vec<String> = if_found(names)
        .with_context(|| format!("cannot list {}", folder.display()))?
        .unwrap_or_default();
    names.sort();
    Ok(names)
}

pub fn if_found<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}

/// Deleting `folder` would go on into whatever the user has mounted there.
pub fn refuse_mounts_inside(folder: &Path) -> anyhow::Result<()> {
    let Ok(folder) = folder.canonicalize() else {
        return Ok(());
    };
    let table = fs::read("/proc/self/mountinfo").context("cannot list the mounts")?;
    let escapes = [
        ("\\040", " "),
        ("\\011", "\t"),
        ("\\012", "\n"),
        ("\\134", "\\"),
    ];
    for escaped in String::from_utf8_lossy(&table)
        .lines()
        .filter_map(|line| line.split(' ').nth(4))
    {
        let point = escapes
            .iter()
            .fold(escaped.to_owned(), |point, (code, text)| {
                point.replace(code, text)
            });
        anyhow::ensure!(
            !Path::new(&point).starts_with(&folder),
            "{point} is a mount point; unmount it first"
        );
    }
    Ok(())
}
