use std::path::Path;

use anyhow::{Context, ensure};

use super::print_line;
use crate::kubectl::Kubectl;
use crate::node::{Node, ServiceState};
use crate::progress::Check;
use crate::state_dir::StateDir;
use crate::{example, management};

/// Takes no lock, so that it can watch another command at work.
pub fn status(path: &Path) -> anyhow::Result<()> {
    let dir = StateDir::open(path)?.with_context(|| format!("there is no cluster in {}", path.display()))?;
    let path = dir.path().display();
    ensure!(
        Node::new(&dir, management::NAME).runs()?,
        "the cluster in {path} is stopped; `hostplane local up` starts it"
    );

    let mut healthy = true;
    for node in Node::all(&dir)? {
        healthy &= show_node(&node)?;
    }
    let (outer, hosted) = (Kubectl::new(&dir, management::NAME)?, Kubectl::new(&dir, example::NAME)?);
    let outer_check = outer.ping().and_then(|| management::node_is_ready(&outer));
    healthy &= show_cluster(&dir, management::NAME, outer_check)?;
    let hosted_check = match outer.ping() {
        Check::Ready => example::is_available(&outer).and_then(|check| check.and_then(|| Ok(hosted.ping()))),
        Check::Waiting(_) => Ok(Check::Waiting("the management cluster does not answer".to_owned())),
    };
    healthy &= show_cluster(&dir, example::NAME, hosted_check)?;
    ensure!(healthy, "not everything is ready; the logs are in {path}/{}", crate::state_dir::LOGS);
    Ok(())
}

/// True if all its programs run.
fn show_node(node: &Node) -> anyhow::Result<bool> {
    let Some(pid) = node.pid()? else {
        return print_line(&format!("Node {}: stopped", node.name())).map(|()| false);
    };
    print_line(&format!("Node {}: running as process {pid}", node.name()))?;
    let services = node.services()?;
    for (program, state) in &services {
        print_line(&format!("  {program:<24} {state}"))?;
    }
    Ok(services.values().all(|state| *state == ServiceState::Running))
}

/// True if it is ready.
fn show_cluster(dir: &StateDir, name: &str, check: anyhow::Result<Check>) -> anyhow::Result<bool> {
    let check = Check::or_waiting(check);
    let state = match &check {
        Check::Ready => "ready".to_owned(),
        Check::Waiting(reason) => format!("not ready: {}", reason.replace('\n', ": ")),
    };
    let (server, kubeconfig) = (dir.server(name)?, dir.kubeconfig(name));
    print_line(&format!("Cluster {name}: {state}\n  {server}\n  {}", kubeconfig.display()))?;
    Ok(matches!(check, Check::Ready))
}
