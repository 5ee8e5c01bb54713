//! `etcd-defrag-controller`: a sidecar that gives etcd's free space back, one member at a time.
//!
//! # A pass
//!
//! 1. Every member must have started and must answer a read: a linearizable one, or a serializable one for a learner.
//! 2. One voting member that meets both thresholds is defragmented, the leader only when no other is left.
//! 3. After the pause, step 1 must hold again. Members, leader and sizes are read anew, and the next member follows.
//!
//! Any failure ends the pass, and is logged; the next pass starts over. Connecting has a limit of 15 s, and other requests one of 30 s.
//!
//! # NOSPACE
//!
//! While etcd has a NOSPACE alarm, every pass defragments every voting member, whatever the thresholds: a full etcd commits nothing,
//! so its count of free pages may be stale. The alarm is cleared once each of them is at or below 95% of its quota. Otherwise the alarm
//! stays, and the pass fails with the member's size and quota.
//!
//! The quota comes from the member's status in etcd 3.6, and else from `etcd_server_quota_backend_bytes` in `/metrics` on the client
//! port. If `--listen-client-http-urls` moves that page elsewhere, an older etcd is defragmented but keeps its alarm.
//!
//! It never deletes or compacts. If live keys or their history fill the database, run `etcdctl del` and `etcdctl compact`, or raise
//! `--quota-backend-bytes`; the next pass does the rest.
//!
//! # Replicas
//!
//! | `--election` | Who works | Needs |
//! |---|---|---|
//! | `lease` | The holder of the Lease (5 min, renewed every 30 s). It exits with 1 after 4 min without a renewal, and gives the lease back when it stops. | `get`, `create` and `update` on Leases, through `KUBECONFIG`, else the pod's service account |
//! | `first-member` | The replica whose `--endpoint` is the voting member with the lowest name. The others skip their passes, with `--once` too. If that member is down, no pass could run anyway. | One replica per member, and no Kubernetes API |
//!
//! Replicas of the two sorts, and a run with `--once`, do not know of each other. Use one at a time.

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
