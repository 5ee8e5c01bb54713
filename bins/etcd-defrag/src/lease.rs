//! Working only while a Lease is held, which HyperShift's Go sidecar may share.

use std::time::Duration;

use anyhow::ensure;
use hostplane_engine::leader::{Election, Timing};
use hostplane_engine::object::is_dns_name;
use hostplane_engine::{Cluster, Metrics};
use hostplane_runtime::{kube_client, signals};
use prometheus::Registry;

use crate::Flags;

const USER_AGENT: &str = "etcd-defrag-controller";
/// Long, so that an API server that is briefly away does not restart the sidecar.
const TIMING: Timing = Timing {
    duration: Duration::from_mins(5),
    renew_deadline: Duration::from_mins(4),
    retry: Duration::from_secs(30),
};

/// Runs `work` from winning the lease until a signal comes. Losing the lease is an error.
pub async fn hold(
    flags: &Flags,
    registry: &Registry,
    work: impl Future<Output = anyhow::Result<()>>,
) -> anyhow::Result<()> {
    let (namespace, lease) = (&flags.namespace, &flags.leader_election_id);
    ensure!(
        !namespace.is_empty(),
        "the lease needs --namespace or MY_NAMESPACE"
    );
    ensure!(
        is_dns_name(namespace),
        "--namespace: {namespace:?} is not a namespace"
    );
    ensure!(
        is_dns_name(lease),
        "--leader-election-id: {lease:?} cannot be the name of a Lease"
    );

    let cluster = Cluster::new(
        kube_client::ambient(USER_AGENT).await?,
        Metrics::register(registry)?,
    );
    let mut election = Election::new(cluster.namespace(namespace), lease, identity()?, TIMING);
    let outcome = signals::until_terminated(election.lead(work)).await;
    election.release().await;
    outcome
}

/// The pod's name for people, and a random part so that no two processes are the same.
fn identity() -> anyhow::Result<String> {
    let pod = std::env::var("HOSTNAME").unwrap_or_else(|_| "hostplane".into());
    Ok(format!(
        "{pod}_{:032x}",
        u128::from_le_bytes(hostplane_pki::random_bytes()?)
    ))
}
