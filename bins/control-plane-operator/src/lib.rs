//! `control-plane-operator run`: the HostedControlPlane controller for one namespace.

mod environment;
mod flags;
mod own_image;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use hostplane_control_plane::{ControlPlanes, Monitoring, Settings};
use hostplane_reconcile::leader::{Election, Timing};
use hostplane_reconcile::object::is_dns_name;
use hostplane_reconcile::{Cluster, Kind, Metrics, kinds};
use hostplane_runtime::server::Routes;
use hostplane_runtime::{kube_client, signals};
use prometheus::Registry;

use crate::environment::Environment;
pub use crate::flags::Flags;

const USER_AGENT: &str = "hypershift-controlplane-manager";
const LEASE: &str = "control-plane-operator-leader-elect";
const LEASE_TIMING: Timing = Timing {
    duration: Duration::from_secs(60),
    renew_deadline: Duration::from_secs(40),
    retry: Duration::from_secs(15),
};

pub fn run(flags: Flags) -> anyhow::Result<()> {
    ensure!(!flags.namespace.is_empty(), "--namespace or MY_NAMESPACE is required");
    ensure!(is_dns_name(&flags.namespace), "--namespace: {:?} is not a namespace", flags.namespace);
    let environment = Environment::read()?;
    hostplane_runtime::block_on(operate(flags, environment))
}

async fn operate(flags: Flags, environment: Environment) -> anyhow::Result<()> {
    let registry = Registry::new();
    let metrics = Metrics::register(&registry)?;
    let cluster = Arc::new(Cluster::new(kube_client::ambient(USER_AGENT).await?, metrics));
    Routes::Health.serve_at(&flags.health_probe_addr).await?;
    Routes::Metrics(registry).serve_at(&flags.metrics_addr).await?;

    let mut election =
        Election::new(cluster.namespace(&flags.namespace), LEASE, identity(&environment)?, LEASE_TIMING);
    let outcome = signals::until_terminated(async {
        let controller = ControlPlanes(settings(&cluster, &flags, &environment).await?);
        election
            .lead(hostplane_reconcile::run(cluster.clone(), Some(flags.namespace.clone()), controller))
            .await
    })
    .await;
    election.release().await;
    outcome
}

/// A pod runs one operator at a time, so after a crash it can take its own lease back at once.
fn identity(environment: &Environment) -> anyhow::Result<String> {
    match &environment.pod_name {
        Some(pod) => Ok(pod.clone()),
        None => Ok(format!("hostplane_{:032x}", u128::from_le_bytes(hostplane_pki::random_bytes()?))),
    }
}

async fn settings(cluster: &Cluster, flags: &Flags, environment: &Environment) -> anyhow::Result<Settings> {
    let serves = async |kind: &Kind| {
        cluster
            .serves(kind)
            .await
            .with_context(|| format!("cannot find out whether {} is served", kind.api_version()))
    };
    let monitoring = Monitoring { kind: environment.monitor_kind, set: environment.metrics_set };
    let settings = Settings {
        has_routes: serves(kinds::ROUTE).await?,
        monitoring: serves(monitoring.kind).await?.then_some(monitoring),
        run_as_user: (!serves(kinds::SECURITY_CONSTRAINTS).await?).then_some(environment.user),
        own_image: own_image::find(cluster.namespace(&flags.namespace), flags, environment).await?,
        overrides: flags.overrides(environment),
        leaf_lifetime: environment.leaf_lifetime,
        only_release_image: environment.only_release_image.clone(),
        report_drift: flags.enable_ci_debug_output,
    };
    tracing::info!(
        namespace = flags.namespace,
        image = settings.own_image,
        routes = settings.has_routes,
        monitors = settings.monitoring.is_some(),
        "starting"
    );
    Ok(settings)
}
