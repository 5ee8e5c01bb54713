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
    match &plan.root {
        Root::Host { tools, .. } => seal::cover_host(dir, name, tools)?,
        Root::Disk(machine) => disk::enter(dir, name, machine)?,
    }
    rustix::system::sethostname(name.as_bytes()).context("cannot set the host name")?;
    plan.network.set_up(|tool| seal::command(tool.name()))?;

    let own = PathBuf::from(inside(&folder));
    let (services, forwards) = match plan.root {
        Root::Host {
            services, forwards, ..
        } => (services, forwards),
        Root::Disk(machine) => return disk::boot(&own, &machine),
    };
    hostplane_runtime::block_on(signals::until_terminated(async {
        for (listener, target) in listeners.into_iter().zip(forwards) {
            forward::spawn(listener, target)?;
        }
        Supervisor::new(services, own).run().await;
        tracing::info!("stopping, because the state folder was deleted");
        Ok(())
    }))
}
