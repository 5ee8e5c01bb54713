use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use hostplane_runtime::links;

/// Make a link to this binary under each program's name
#[derive(clap::Args)]
pub struct Flags {
    /// Where the links go; made if missing
    dir: PathBuf,
}

pub fn run(flags: Flags) -> anyhow::Result<()> {
    let directory = fs::create_dir_all(&flags.dir)
        .and_then(|()| flags.dir.canonicalize())
        .with_context(|| format!("cannot make the folder {}", flags.dir.display()))?;
    let binary = std::env::current_exe().context("cannot find this binary")?;
    // A link beside the binary is relative, so that the folder can be copied into an image.
    let beside = binary
        .file_name()
        .filter(|_| binary.parent() == Some(&directory));
    let target = beside.map_or(binary.as_path(), Path::new);

    let paths = links::NAMES.iter().map(|name| directory.join(name));
    let paths: Vec<_> = paths.filter(|path| *path != binary).collect();
    if let Some(file) = paths
        .iter()
        .find(|path| path.exists() && !path.is_symlink())
    {
        bail!(
            "{} exists and is not a link; move it away first",
            file.display()
        );
    }
    for path in &paths {
        link(target, path).with_context(|| format!("cannot make the link {}", path.display()))?;
    }
    Ok(())
}

/// Replaces by rename, so that the name never stops working.
fn link(target: &Path, path: &Path) -> std::io::Result<()> {
    let staged = path.with_extension(std::process::id().to_string());
    std::os::unix::fs::symlink(target, &staged)?;
    fs::rename(&staged, path)
}
