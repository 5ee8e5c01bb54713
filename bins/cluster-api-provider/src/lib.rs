//! `hostplane cluster-api-provider`: a HostedCluster for each HostplaneControlPlane.
//!
//! It is no part of the operator, because its own ServiceAccount is what keeps the writers of those
//! objects within the bounds of a cluster's owner.

use std::sync::Arc;

use anyhow::ensure;
use hostplane_control_plane_provider::Provider;
use hostplane_engine::leader::{self, Election, Timing};
use hostplane_engine::object::is_dns_name;
use hostplane_engine::{Cluster, Controllers, Metrics};
use hostplane_runtime::flags::variable;
use hostplane_runtime::server::Routes;
use hostplane_runtime::{kube_client, signals};

/// The user agent, and the name of the lease.
const NAME: &str = "hostplane-cluster-api-provider";

/// Run the HostplaneControlPlanes of Cluster API's Clusters
#[derive(clap::Args)]
pub struct Flags {
    /// Take only the objects of this namespace [default: all]
    #[arg(long, default_value = "", hide_default_value = true)]
    namespace: String,
    /// The namespace that holds its lease
    #[arg(long, value_name = "NAMESPACE", env = "MY_NAMESPACE")]
    lease_namespace: String,
    /// Where to serve /metrics; 0 for nowhere
    #[arg(long, value_name = "ADDRESS", default_value = "0.0.0.0:8080")]
    metrics_addr: String,
    /// Where to serve /healthz and /readyz; 0 for nowhere
    #[arg(long, value_name = "ADDRESS", default_value = "0.0.0.0:6060")]
    health_probe_addr: String,
}

pub fn run(flags: Flags) -> anyhow::Result<()> {
    let watched = Some(&flags.namespace).filter(|name| !name.is_empty());
    for name in watched.into_iter().chain([&flags.lease_namespace]) {
        ensure!(is_dns_name(name), "{name:?} is not a namespace");
    }
    hostplane_runtime::block_on(provide(&flags, watched.cloned()))
}

async fn provide(flags: &Flags, watched: Option<String>) -> anyhow::Result<()> {
    let exported = prometheus::Registry::new();
    let client = kube_client::ambient(NAME).await?;
    let cluster = Arc::new(Cluster::new(client, Metrics::register(&exported)?));
    cluster.health().serve_at(&flags.health_probe_addr).await?;
    Routes::Metrics(exported)
        .serve_at(&flags.metrics_addr)
        .await?;

    let pod = variable("POD_NAME", str::parse::<String>)?;
    let mut election = Election::new(
        cluster.namespace(&flags.lease_namespace),
        NAME,
        leader::identity(pod.as_deref())?,
        Timing::HYPERSHIFT,
    );
    let mut controllers = Controllers::new(cluster.clone());
    controllers.add(Provider);
    let outcome = signals::until_terminated(election.lead(controllers.run(watched))).await;
    election.release().await;
    outcome
}
