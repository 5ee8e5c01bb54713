//! The first process of a node.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use hostplane_runtime::signals;

use super::supervisor::Supervisor;
use super::{PLAN, Plan, Root, disk, forward, inside, seal};
use crate::{files, state_dir};

pub fn init(dir: &Path, name: &str) -> anyhow::Result<()> {
    // What follows would wreck a host, so it runs only as `Node::start` arranges it.
    ensure!(
        rustix::process::getpid().is_init(),
        "node-init is for `hostplane local up` to start"
    );
    let listeners = forward::receive(std::io::stdin())?;
    rustix::process::setsid().context("cannot leave the terminal")?;

    let folder = format!("{}/{name}", state_dir::NODES);
    let plan: Plan =
        files::read_json(&dir.join(&folder).join(PLAN))?.context("the node has no plan")?;
    match plan.root {
        Root::Host => seal::cover_host(dir, name, &plan.tools)?,
        Root::Disk(_) => disk::enter(dir, name, &plan.tools)?,
    }
    rustix::system::sethostname(name.as_bytes()).context("cannot set the host name")?;
    plan.network.set_up(|tool| seal::command(tool.name()))?;

    hostplane_runtime::block_on(signals::until_terminated(async {
        for (listener, target) in listeners.into_iter().zip(plan.forwards) {
            forward::spawn(listener, target)?;
        }
        let own = PathBuf::from(inside(&folder));
        if let Root::Disk(image) = &plan.root {
            disk::boot(&own, image).await?;
        }
        Supervisor::new(plan.services, own).run().await;
        tracing::info!("stopping, because the state folder was deleted");
        Ok(())
    }))
    // Returning has the kernel kill all that is left, the pods among it. That is a power cut to
    // them, which etcd is built for; an orderly end would wait out every pod's grace period.
}
