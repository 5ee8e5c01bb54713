//! etcd's image has no C library, so this program brings its own. Pods start it through `ld.so`.

use std::fs;
use std::path::Path;

use anyhow::Context;
use hostplane_runtime::libraries::{Needs, needed_by};

pub fn into(folder: &Path) -> anyhow::Result<()> {
    let program = std::env::current_exe()?;
    let Needs { loader, libraries } =
        needed_by(&program)?.context("this build is static, and pods expect glibc's loader")?;
    fs::create_dir_all(folder)?;
    for (name, source) in [("hostplane".into(), program), ("ld.so".into(), loader)]
        .into_iter()
        .chain(libraries)
    {
        // An earlier copy may be read-only.
        let _ = fs::remove_file(folder.join(&name));
        fs::copy(&source, folder.join(name))
            .with_context(|| format!("cannot copy {}", source.display()))?;
    }
    Ok(())
}
