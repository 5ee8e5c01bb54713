//! `hostplane operator`: the HostedClusters, control planes and NodePools of every namespace.

mod flags;

use std::sync::Arc;

use hostplane_control_plane::{ControlPlanes, OwnImage, Settings, tenancy};
use hostplane_engine::leader::{self, Election, Timing};
use hostplane_engine::{Cluster, Controllers, Metrics};
use hostplane_hosted_cluster::{CertificateRequests, HostedClusters, ManagedControlPlanes};
use hostplane_node_pool::{AgentLabels, NodePools};
use hostplane_profile_kubernetes::Kubernetes;
use hostplane_release::registry::{Mirrors, Registry};
use hostplane_restore::Restores;
use hostplane_runtime::flags::{Variables, variable};
use hostplane_runtime::server::Routes;
use hostplane_runtime::{kube_client, signals};
use hostplane_upgrade::Upgrades;

use crate::flags::Controller;
pub use crate::flags::Flags;

const USER_AGENT: &str = "hostplane-operator";
/// Of the Deployment and of its container.
const NAME: &str = "operator";

pub fn run(flags: Flags) -> anyhow::Result<()> {
    let settings = flags.applied_to(Settings::read(&Variables::Own)?);
    let mirrors = variable("OPENSHIFT_IMG_OVERRIDES", str::parse::<Mirrors>)?.unwrap_or_default();
    hostplane_runtime::block_on(operate(flags, settings, Registry::new(mirrors)))
}

async fn operate(flags: Flags, mut settings: Settings, registry: Registry) -> anyhow::Result<()> {
    let exported = prometheus::Registry::new();
    let cluster = Arc::new(
        Cluster::new(
            kube_client::ambient(USER_AGENT).await?,
            Metrics::register(&exported)?,
        )
        .with_fleet(tenancy::FLEET),
    );
    cluster.health().serve_at(&flags.health_probe_addr).await?;
    Routes::Metrics(exported)
        .serve_at(&flags.metrics_addr)
        .await?;

    let home = cluster.namespace(&flags.namespace);
    let pod = variable("POD_NAME", str::parse::<String>)?;
    let mut election = Election::new(
        home,
        &flags.lease(),
        leader::identity(pod.as_deref())?,
        Timing::HYPERSHIFT,
    );
    let outcome = signals::until_terminated(async {
        settings.discover(&cluster).await?;
        settings.discover_rights(cluster.root()).await?;
        let place = OwnImage {
            pod: pod.as_deref(),
            deployment: NAME,
            container: NAME,
            remedy: "pass --image",
        };
        settings.own_image = match &flags.image {
            Some(image) => image.to_string(),
            None => place.find(home, None).await?,
        };
        tracing::info!(
            scope = flags.scope,
            image = settings.own_image,
            routes = settings.has_routes,
            "starting"
        );

        let mut controllers = Controllers::new(cluster.clone());
        for controller in flags.controllers() {
            let (scope, settings, registry) =
                (flags.scope.clone(), settings.clone(), registry.clone());
            match controller {
                Controller::HostedCluster => {
                    controllers.add(CertificateRequests {
                        scope: scope.clone(),
                    });
                    controllers.add(Upgrades {
                        scope: scope.clone(),
                    });
                    let pod_networks = flags.pod_networks.clone();
                    controllers.add(HostedClusters::new(scope, settings, registry, pod_networks))
                }
                Controller::HostedControlPlane => {
                    controllers.add(Restores {
                        scope: scope.clone(),
                    });
                    controllers.add(ManagedControlPlanes {
                        scope,
                        controller: ControlPlanes(Kubernetes(settings)),
                    })
                }
                Controller::NodePool => {
                    controllers.add(AgentLabels);
                    controllers.add(NodePools { scope, registry })
                }
            };
        }
        controllers.run_elected(&mut election).await
    })
    .await;
    election.release().await;
    outcome
}
