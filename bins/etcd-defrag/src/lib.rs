//! `etcd-defrag-controller`: a sidecar that gives etcd's free space back, one member at a time.

mod alarm;
mod choice;
mod flags;
mod lease;
mod metrics;
mod pass;
mod survey;

use hostplane_runtime::server::Routes;
use hostplane_runtime::{describe, signals};
use prometheus::Registry;

use crate::flags::Election;
pub use crate::flags::Flags;
use crate::metrics::Metrics;
use crate::pass::Outcome;

pub fn run(flags: Flags) -> anyhow::Result<()> {
    // A wrong file shows now, and not one interval later.
    flags.tls.load()?;
    hostplane_runtime::block_on(operate(&flags))
}

async fn operate(flags: &Flags) -> anyhow::Result<()> {
    let registry = Registry::new();
    let metrics = Metrics::register(&registry)?;
    if flags.once {
        return signals::until_terminated(async { pass::run(flags, &metrics).await.map(drop) })
            .await;
    }
    Routes::Metrics(registry.clone())
        .serve_at(&flags.metrics_addr)
        .await?;
    let passes = repeat_passes(flags, &metrics);
    match flags.election {
        Election::Lease => lease::hold(flags, &registry, passes).await,
        Election::FirstMember => signals::until_terminated(passes).await,
    }
}

async fn repeat_passes(flags: &Flags, metrics: &Metrics) -> anyhow::Result<()> {
    tracing::info!(endpoint = %flags.endpoint, interval = ?flags.interval, "started");
    loop {
        // The pause comes first: a member may still be busy with what an earlier process asked of it.
        tokio::time::sleep(flags.interval).await;
        match pass::run(flags, metrics).await {
            Ok(Outcome::Done) => metrics.passes_done.inc(),
            Ok(Outcome::Skipped) => metrics.passes_skipped.inc(),
            Err(error) => {
                metrics.passes_failed.inc();
                tracing::error!(error = describe(&*error), "the pass failed");
            }
        }
    }
}
