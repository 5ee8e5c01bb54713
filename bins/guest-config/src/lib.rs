//! `hosted-cluster-config-operator`: runs the controllers of [`hostplane_guest`] while it holds its lease.

mod flags;

use anyhow::ensure;
use hostplane_engine::leader::{self, Election, Timing};
use hostplane_engine::object::is_dns_name;
use hostplane_engine::{Cluster, Metrics};
use hostplane_guest::{Operator, USER_AGENT};
use hostplane_runtime::flags::variable;
use hostplane_runtime::server::Routes;
use hostplane_runtime::{kube_client, signals};
use prometheus::Registry;

pub use crate::flags::Flags;

const LEASE: &str = "hosted-cluster-config-operator-leader-elect";

pub fn run(flags: Flags) -> anyhow::Result<()> {
    ensure!(
        is_dns_name(&flags.namespace),
        "--namespace: {:?} is not a namespace",
        flags.namespace
    );
    hostplane_guest::check_controllers(flags.controllers.as_deref())?;
    hostplane_runtime::block_on(operate(flags))
}

async fn operate(flags: Flags) -> anyhow::Result<()> {
    let registry = Registry::new();
    let metrics = Metrics::register(&registry)?;
    let management = match &flags.kubeconfig {
        Some(path) => kube_client::from_file(path, USER_AGENT).await?,
        None => kube_client::ambient(USER_AGENT).await?,
    };
    let guest = kube_client::from_file(&flags.target_kubeconfig, USER_AGENT).await?;
    let operator = Operator {
        management: Cluster::new(management, metrics.clone()),
        guest: Cluster::new(guest, metrics),
        registry: registry.clone(),
        options: flags.options()?,
    };
    Routes::Health.serve_at(&flags.health_probe_addr).await?;
    Routes::Metrics(registry)
        .serve_at(&flags.metrics_addr)
        .await?;

    let identity = leader::identity(variable("POD_NAME", str::parse::<String>)?.as_deref())?;
    let home = operator.management.namespace(&flags.namespace);
    let mut election = Election::new(home, LEASE, identity, Timing::HYPERSHIFT);
    let outcome = signals::until_terminated(election.lead(operator.run())).await;
    election.release().await;
    outcome
}
