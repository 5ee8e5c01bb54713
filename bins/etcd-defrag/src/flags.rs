use std::time::Duration;

use anyhow::ensure;
use hostplane_runtime::flags::parse_duration;

use hostplane_etcd::{Endpoint, TlsFiles};

/// Give etcd's free space back, one member at a time
#[derive(clap::Args)]
pub struct Flags {
    /// The member to ask for the list of members
    #[arg(long, value_name = "URL", default_value = "https://localhost:2379")]
    pub(crate) endpoint: Endpoint,
    #[command(flatten)]
    pub(crate) tls: TlsFiles,
    /// The pause before each pass
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = positive_duration)]
    pub(crate) interval: Duration,
    #[command(flatten)]
    pub(crate) thresholds: Thresholds,
    /// How long one member may take to defragment
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = positive_duration)]
    pub(crate) defrag_timeout: Duration,
    /// The pause after each member, in which its clients recover
    #[arg(long, value_name = "DURATION", default_value = "36s", value_parser = parse_duration)]
    pub(crate) settle_time: Duration,
    /// How long, after that pause, all members may take to be healthy again
    #[arg(long, value_name = "DURATION", default_value = "60s", value_parser = positive_duration)]
    pub(crate) health_timeout: Duration,
    /// Run one pass now, without a lease or metrics, and exit
    #[arg(long)]
    pub(crate) once: bool,
    /// How replicas agree on which of them works
    #[arg(long, value_enum, default_value_t = Election::Lease)]
    pub(crate) election: Election,
    /// The namespace of the lease
    #[arg(
        long,
        env = "MY_NAMESPACE",
        default_value = "",
        hide_default_value = true
    )]
    pub(crate) namespace: String,
    /// The name of the lease
    #[arg(
        long,
        value_name = "NAME",
        default_value = "etcd-defrag-controller-leader-elect"
    )]
    pub(crate) leader_election_id: String,
    /// Where to serve /metrics; 0 for nowhere
    #[arg(long, value_name = "ADDRESS", default_value = ":8080")]
    pub(crate) metrics_addr: String,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Election {
    /// The holder of a Kubernetes Lease
    Lease,
    /// The one whose --endpoint is the voting member with the lowest name
    FirstMember,
}

#[derive(Clone, Copy, clap::Args)]
pub struct Thresholds {
    /// Leave a smaller database alone
    #[arg(long, value_name = "BYTES", default_value_t = 100 << 20)]
    pub min_db_bytes: u64,
    /// Leave a database alone of which less is free
    #[arg(long, value_name = "PERCENT", default_value_t = 45.0, value_parser = percentage)]
    pub min_fragmented_percent: f64,
}

fn positive_duration(text: &str) -> anyhow::Result<Duration> {
    let duration = parse_duration(text)?;
    ensure!(!duration.is_zero(), "it must be more than 0");
    Ok(duration)
}

fn percentage(text: &str) -> anyhow::Result<f64> {
    let percent = text.parse()?;
    ensure!(
        (0.0..=100.0).contains(&percent),
        "expected a number from 0 to 100"
    );
    Ok(percent)
}
