use std::path::Path;

use super::{print_line, require_root};
use crate::node::Node;
use crate::state_dir::StateDir;

pub fn down(path: &Path, purge: bool) -> anyhow::Result<()> {
    let Some(dir) = StateDir::open(path)? else {
        return print_line(&format!("There is no cluster in {}.", path.display()));
    };
    require_root("down")?;
    dir.lock()?;
    let was_running = Node::stop_all(&dir)?;

    let state = if was_running {
        "Stopped"
    } else {
        "Nothing was running"
    };
    let path = dir.path().display().to_string();
    if !purge {
        return print_line(&format!("{state}. The data stays in {path}."));
    }
    match dir.purge()?.as_slice() {
        [] => print_line(&format!("{state}. Deleted {path}.")),
        others => print_line(&format!(
            "{state}. Deleted the cluster, but kept {path} for files that are not ours: {}",
            others.join(", ")
        )),
    }
}
