use std::path::Path;

use anyhow::ensure;
use hostplane_engine::Blocked;

use super::{print_line, running};
use crate::hosted::HostedCluster;
use crate::kubectl::Kubectl;
use crate::node::{Node, ServiceState};
use crate::state_dir::StateDir;
use crate::workers::Worker;
use crate::{example, management};

/// Takes no lock, so that it can watch another command at work.
pub fn status(path: &Path) -> anyhow::Result<()> {
    let dir = running(path)?;
    let path = dir.path().display();

    let mut healthy = show_node(&Node::new(&dir, management::NAME))?;
    let (outer, hosted) = (
        Kubectl::new(&dir, management::NAME)?,
        Kubectl::new(&dir, example::NAME)?,
    );
    let outer_check = outer
        .ping()
        .and_then(|()| management::node_is_ready(&outer));
    healthy &= show_cluster(&dir, management::NAME, outer_check)?;
    let hosted_check = match outer.ping() {
        Ok(()) => example::find(&outer)
            .map_err(Blocked::from)
            .and_then(|cluster| cluster.is_available())
            .and_then(|()| hosted.ping()),
        Err(_) => Err(Blocked::waiting("the management cluster does not answer")),
    };
    healthy &= show_cluster(&dir, example::NAME, hosted_check)?;
    for worker in Worker::all(&dir)? {
        healthy &= show_worker(&dir, &outer, &worker)?;
    }
    ensure!(
        healthy,
        "not everything is ready; the logs are in {path}/{}",
        crate::state_dir::LOGS
    );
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
    Ok(services
        .values()
        .all(|state| *state == ServiceState::Running))
}

/// True if it is ready.
fn show_cluster(dir: &StateDir, name: &str, check: Result<(), Blocked>) -> anyhow::Result<bool> {
    let state = state_of(&check);
    let (server, kubeconfig) = (dir.server(name)?, dir.kubeconfig(name));
    print_line(&format!(
        "Cluster {name}: {state}\n  {server}\n  {}",
        kubeconfig.display()
    ))?;
    Ok(check.is_ok())
}

/// True if it is ready, or has no cluster to be ready for.
fn show_worker(dir: &StateDir, management: &Kubectl, worker: &Worker) -> anyhow::Result<bool> {
    let pool = worker
        .pool()
        .map_or_else(|| "no pool".to_owned(), |pool| format!("pool {pool}"));
    let heading = format!("Worker {} of {}, {pool}", worker.name(), worker.cluster());
    let Some(cluster) = HostedCluster::with_id(management, worker.cluster()).transpose() else {
        print_line(&format!("{heading}: {}", worker.orphaned()))?;
        return Ok(true);
    };
    let check = cluster
        .map_err(Blocked::from)
        .and_then(|cluster| worker.is_ready(&cluster.kubectl(dir)?));
    print_line(&format!("{heading}: {}", state_of(&check)))?;
    Ok(show_node(&worker.node)? && check.is_ok())
}

fn state_of(check: &Result<(), Blocked>) -> String {
    match check {
        Ok(()) => "ready".to_owned(),
        Err(why) => format!("not ready: {}", why.message.replace('\n', ": ")),
    }
}
