//! `control-plane-operator run`: the HostedControlPlane controller for one namespace.

mod environment;
mod flags;
mod forbidden;
mod profiles;

use anyhow::ensure;
use hostplane_control_plane::{OwnImage, Settings};
use hostplane_engine::leader::{self, Election, Timing};
use hostplane_engine::object::is_dns_name;
use hostplane_engine::{Cluster, Metrics};
use hostplane_runtime::links::{AVAILABILITY_PROBER, CONTROL_PLANE_OPERATOR};
use hostplane_runtime::server::Routes;
use hostplane_runtime::{kube_client, signals};
use prometheus::Registry;

use crate::environment::Environment;
pub use crate::flags::Flags;

const USER_AGENT: &str = "hypershift-controlplane-manager";
const LEASE: &str = "control-plane-operator-leader-elect";

pub fn run(flags: Flags) -> anyhow::Result<()> {
    ensure!(
        !flags.namespace.is_empty(),
        "--namespace or MY_NAMESPACE is required"
    );
    ensure!(
        is_dns_name(&flags.namespace),
        "--namespace: {:?} is not a namespace",
        flags.namespace
    );
    let environment = Environment::read()?;
    hostplane_runtime::block_on(operate(flags, environment))
}

async fn operate(flags: Flags, environment: Environment) -> anyhow::Result<()> {
    let registry = Registry::new();
    let metrics = Metrics::register(&registry)?;
    let cluster = Cluster::new(kube_client::ambient(USER_AGENT).await?, metrics);
    cluster.health().serve_at(&flags.health_probe_addr).await?;
    Routes::Metrics(registry)
        .serve_at(&flags.metrics_addr)
        .await?;

    let mut election = Election::new(
        cluster.namespace(&flags.namespace),
        LEASE,
        leader::identity(environment.pod_name.as_deref())?,
        Timing::HYPERSHIFT,
    );
    let outcome = signals::until_terminated(async {
        let settings = settings(&cluster, &flags, &environment).await?;
        election
            .lead(profiles::follow(
                &cluster,
                &flags.namespace,
                &settings,
                &environment.openshift,
            ))
            .await
    })
    .await;
    election.release().await;
    outcome
}

async fn settings(
    cluster: &Cluster,
    flags: &Flags,
    environment: &Environment,
) -> anyhow::Result<Settings> {
    let mut settings = Settings {
        overrides: flags.overrides(environment),
        only_release_image: environment.only_release_image.clone(),
        report_drift: flags.enable_ci_debug_output,
        ..environment.settings.clone()
    };
    settings.discover(cluster).await?;
    settings
        .discover_rights(cluster.namespace(&flags.namespace))
        .await?;
    let place = OwnImage {
        pod: environment.pod_name.as_deref(),
        deployment: &flags.deployment_name,
        container: CONTROL_PLANE_OPERATOR,
        remedy: "set CONTROL_PLANE_OPERATOR_IMAGE",
    };
    settings.own_image = match &environment.own_image {
        Some(image) => image.clone(),
        None => {
            place
                .find(
                    cluster.namespace(&flags.namespace),
                    settings.overrides.images.get(AVAILABILITY_PROBER),
                )
                .await?
        }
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
