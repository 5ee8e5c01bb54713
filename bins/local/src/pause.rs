//! The program of the sandbox image. It holds a pod's namespaces until it is told to stop.

use anyhow::Context;
use rustix::process::{WaitOptions, wait};
use tokio::signal::unix::{SignalKind, signal};

pub fn run() -> anyhow::Result<()> {
    hostplane_runtime::block_on(hostplane_runtime::signals::until_terminated(async {
        // In a pod that shares its process namespace, orphans become our children.
        let mut exits = signal(SignalKind::child()).context("cannot catch SIGCHLD")?;
        while exits.recv().await.is_some() {
            while let Ok(Some(_)) = wait(WaitOptions::NOHANG) {}
        }
        Ok(())
    }))
}
