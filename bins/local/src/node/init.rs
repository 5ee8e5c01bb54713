//! The first process of a node.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use hostplane_runtime::signals;

use super::supervisor::Supervisor;
use super::{PLAN, Plan, SCRATCH, SERVICES, forward, inside, seal};
use crate::{files, state_dir};

pub fn init(dir: &Path, name: &str) -> anyhow::Result<()> {
    // What follows would wreck a host, so it runs only as `Node::start` arranges it.
    ensure!(rustix::process::getpid().is_init(), "node-init is for `hostplane local up` to start");
    let listeners = forward::receive(std::io::stdin())?;
    rustix::process::setsid().context("cannot leave the terminal")?;

    let folder = format!("{}/{name}", state_dir::NODES);
    let plan: Plan = files::read_json(&dir.join(&folder).join(PLAN))?.context("the node has no plan")?;
    seal::file_systems(
        dir,
        &format!("{folder}/{SCRATCH}"),
        &format!("{}/{name}", state_dir::LOGS),
        &plan.tools,
    )?;
    seal::network(name, plan.address)?;

    hostplane_runtime::block_on(async {
        let terminated = signals::termination()?;
        for (listener, target) in listeners.into_iter().zip(plan.forwards) {
            forward::spawn(listener, target)?;
        }
        let report = PathBuf::from(inside(&format!("{folder}/{SERVICES}")));
        let mut supervisor = Supervisor::new(plan.services, report);
        tokio::select! {
            () = supervisor.run() => tracing::info!("stopping, because the state folder was deleted"),
            () = terminated => tracing::info!("stopping on a signal"),
        }
        // Returning has the kernel kill all that is left, the pods among it. That is a power cut to
        // them, which etcd is built for; an orderly end would wait out every pod's grace period.
        Ok(())
    })
}
