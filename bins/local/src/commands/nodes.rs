use std::collections::VecDeque;
use std::path::Path;

use anyhow::{Context, bail};

use super::{print_line, require_root, running};
use crate::hosted::HostedCluster;
use crate::kubectl::Kubectl;
use crate::management;
use crate::node::Node;
use crate::progress::Progress;
use crate::state_dir::StateDir;
use crate::tools::Tools;
use crate::workers::{UserData, Way, Worker};
use crate::{ClusterName, files};

pub fn add_node(
    path: &Path,
    cluster: &ClusterName,
    pool: Option<&str>,
    ways: &[Way],
    file: Option<&Path>,
    keep_on_failure: bool,
) -> anyhow::Result<()> {
    let dir = running(path)?;
    require_root("add-node")?;
    dir.lock()?;
    files::use_standard_umask();
    let (tools, progress) = (Tools::find()?, Progress::start()?);
    let management = Kubectl::new(&dir, management::NAME)?;
    let cluster = HostedCluster::named(&management, &cluster.namespace, &cluster.name)?;
    let user_data = ways.iter().map(|&way| match file {
        Some(file) => UserData::read(file, way),
        None => UserData::of(&cluster, pool, way),
    });
    let user_data: Vec<_> = user_data.collect::<anyhow::Result<_>>()?;
    let hosted = cluster.kubectl(&dir)?;

    let mut joining = VecDeque::new();
    let mut join = || {
        for user_data in &user_data {
            let worker = Worker::create(&dir, &cluster.id, user_data)?;
            let started = worker.start(&tools, &cluster);
            joining.push_back(worker);
            started?;
        }
        while let Some(worker) = joining.front() {
            worker.wait_until_ready(&hosted, &progress)?;
            let pool = worker.pool().map(|pool| format!(" in the pool {pool}"));
            let (name, pool) = (worker.name(), pool.unwrap_or_default());
            print_line(&format!("{name} has joined {}{pool}.", cluster.id))?;
            joining.pop_front();
        }
        anyhow::Ok(())
    };
    let Err(error) = join() else {
        return Ok(());
    };
    let give_up = |worker: &Worker| {
        let name = worker.name();
        if keep_on_failure {
            format!("\n{name} is kept; `hostplane local remove-node {name}` deletes it.")
        } else if let Err(error) = worker
            .remove(&tools)
            .and_then(|()| worker.deregister(&management))
        {
            format!("\nRemoving {name} failed too: {error:#}")
        } else {
            format!("\nNothing is left of {name}.")
        }
    };
    bail!(
        "{error:#}{}",
        joining.iter().map(give_up).collect::<String>()
    )
}

pub fn remove_node(path: &Path, name: &str) -> anyhow::Result<()> {
    let dir = StateDir::existing(path)?;
    require_root("remove-node")?;
    dir.lock()?;
    let workers = Worker::all(&dir)?;
    let worker = workers.iter().find(|worker| worker.name() == name);
    let worker = worker.with_context(|| {
        format!("there is no worker {name}; `hostplane local status` lists them")
    })?;
    worker.remove(&Tools::find()?)?;

    let deregistered = if Node::new(&dir, management::NAME).runs()? {
        worker.deregister(&Kubectl::new(&dir, management::NAME)?)
    } else {
        Err(anyhow::anyhow!("the cluster is stopped"))
    };
    match deregistered {
        Ok(()) => print_line(&format!("Removed {name}.")),
        Err(error) => print_line(&format!(
            "Removed {name}, but its Node stays in {}: {error:#}",
            worker.cluster()
        )),
    }
}
