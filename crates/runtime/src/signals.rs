//! Ending on request.

use anyhow::Context;
use tokio::signal::unix::{SignalKind, signal};

/// Catches SIGTERM and SIGINT from now on; the future resolves at the first of them.
pub fn termination() -> anyhow::Result<impl Future<Output = ()>> {
    let mut terminate = signal(SignalKind::terminate()).context("cannot catch SIGTERM")?;
    let mut interrupt = signal(SignalKind::interrupt()).context("cannot catch SIGINT")?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

/// Runs `work` until it ends. A termination signal drops it, and counts as success.
pub async fn until_terminated(
    work: impl Future<Output = anyhow::Result<()>>,
) -> anyhow::Result<()> {
    let terminated = termination()?;
    tokio::select! {
        outcome = work => outcome,
        () = terminated => {
            tracing::info!("stopping on a signal");
            Ok(())
        }
    }
}
