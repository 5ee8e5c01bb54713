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
use crate::workers::Worker;
use crate::{ClusterName, files};

pub fn add_node(
    path: &Path,
    cluster: &ClusterName,
    pool: Option<&str>,
    keep_on_failure: bool,
) -> anyhow::Result<()> {
    let dir = running(path)?;
    require_root("add-node")?;
    dir.lock()?;
    files::use_standard_umask();
    let (tools, progress) = (Tools::find()?, Progress::start()?);
    let management = Kubectl::new(&dir, management::NAME)?;
    let cluster = HostedCluster::named(&management, &cluster.namespace, &cluster.name)?;
    let (user_data, hosted) = (cluster.user_data(pool)?, cluster.kubectl(&dir)?);

    let worker = Worker::create(&dir, &cluster.id, &user_data)?;
    let name = worker.name();
    if let Err(error) = worker
        .start(&tools)
        .and_then(|()| worker.wait_until_ready(&hosted, &progress))
    {
        let left = if keep_on_failure {
            format!("{name} is kept; `hostplane local remove-node {name}` deletes it.")
        } else if let Err(error) = worker
            .remove(&tools)
            .and_then(|()| worker.deregister(&management))
        {
            format!("Removing {name} failed too: {error:#}")
        } else {
            format!("Nothing is left of {name}.")
        };
        bail!("{error:#}\n{left}");
    }
    print_line(&format!(
        "{name} has joined {} in the pool {}.",
        cluster.id,
        worker.pool()
    ))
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
