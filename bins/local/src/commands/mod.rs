//! The commands that people run.

mod down;
mod nodes;
mod status;
mod up;

use std::path::Path;

use anyhow::ensure;
pub use down::down;
pub use nodes::{add_node, remove_node};
pub use status::status;
pub use up::up;

use crate::hosted::HostedCluster;
use crate::kubectl::Kubectl;
use crate::node::Node;
use crate::state_dir::StateDir;
use crate::{ClusterName, management};

pub fn kubeconfig(path: &Path, cluster: &ClusterName) -> anyhow::Result<()> {
    let dir = running(path)?;
    let management = Kubectl::new(&dir, management::NAME)?;
    let cluster = HostedCluster::named(&management, &cluster.namespace, &cluster.name)?;
    hostplane_runtime::print(cluster.kubeconfig(&dir)?.as_bytes())
}

/// The folder of a management cluster that runs.
fn running(path: &Path) -> anyhow::Result<StateDir> {
    let dir = StateDir::existing(path)?;
    let path = dir.path().display();
    ensure!(
        Node::new(&dir, management::NAME).runs()?,
        "the cluster in {path} is stopped; `hostplane local up` starts it"
    );
    Ok(dir)
}

fn require_root(command: &str) -> anyhow::Result<()> {
    ensure!(
        rustix::process::geteuid().is_root(),
        "`hostplane local {command}` needs root, for namespaces, mounts and cgroups: run it with sudo"
    );
    Ok(())
}

fn print_line(text: &str) -> anyhow::Result<()> {
    hostplane_runtime::print(format!("{text}\n").as_bytes())
}
