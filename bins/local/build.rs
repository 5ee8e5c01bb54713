//! Embeds `deploy/`, so that `hostplane local` works outside a checkout.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

/// The chart holds a second copy of nearly everything.
const UNUSED: [&str; 2] = ["gitops", "helm"];

fn main() -> io::Result<()> {
    let variable = |name| {
        env::var_os(name)
            .map(PathBuf::from)
            .ok_or_else(|| io::Error::other(name))
    };
    let root = variable("CARGO_MANIFEST_DIR")?.join("../../deploy");
    println!("cargo::rerun-if-changed={}", root.display());

    let mut table = String::from("&[\n");
    for name in manifests(&root, Path::new(""))? {
        table += &format!("    ({name:?}, include_str!({:?})),\n", root.join(&name));
    }
    fs::write(variable("OUT_DIR")?.join("deploy.rs"), table + "]\n")
}

/// The YAML files below `folder`, relative to `root` and in a stable order.
fn manifests(root: &Path, folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut names = Vec::new();
    for entry in fs::read_dir(root.join(folder))? {
        let name = folder.join(entry?.file_name());
        if UNUSED.iter().any(|unused| name == Path::new(unused)) {
            continue;
        } else if root.join(&name).is_dir() {
            names.extend(manifests(root, &name)?);
        } else if name
            .extension()
            .is_some_and(|extension| extension == "yaml")
        {
            names.push(name);
        }
    }
    names.sort();
    Ok(names)
}
