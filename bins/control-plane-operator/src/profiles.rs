//! Which of the two controllers runs. They watch different kinds, and a Role may allow only one's.

use std::sync::Arc;
use std::time::Duration;

use hostplane_control_plane::Settings;
use hostplane_control_plane::controller::lifecycle;
use hostplane_engine::{
    Cluster, Controller, Controllers, Namespace, PerNamespace, RequestError, Watch, kinds,
};
use hostplane_profile_openshift::Environment;
use hostplane_release::Profile;
use tokio::sync::watch;

/// Ends only with an error.
pub async fn follow(
    cluster: &Cluster,
    namespace: &str,
    settings: &Settings,
    environment: &Environment,
) -> anyhow::Result<()> {
    let place = cluster.namespace(namespace);
    if !may_list_jobs(place).await {
        tracing::info!("this operator may not list Jobs, so it runs no OpenShift control plane");
        let controller = hostplane_control_plane::ControlPlanes(settings.clone());
        return hostplane_engine::run(
            Arc::new(cluster.afresh()),
            Some(namespace.into()),
            controller,
        )
        .await;
    }
    // If this fails, the watch will say why, and try again.
    let present = place
        .fetch_all(kinds::CONTROL_PLANE)
        .await
        .unwrap_or_default();
    let (sender, mut wanted) =
        watch::channel(lifecycle::profile(present).unwrap_or(Profile::Kubernetes));
    loop {
        let profile = *wanted.borrow_and_update();
        let mut controllers = Controllers::new(Arc::new(cluster.afresh()));
        hostplane_profile_openshift::aws::add(&mut controllers, profile, settings, environment);
        let (settings, other) = (settings.clone(), sender.clone());
        match profile {
            Profile::Kubernetes => {
                let controller = hostplane_control_plane::ControlPlanes(settings);
                controllers.add(PerNamespace(Only {
                    profile,
                    controller,
                    other,
                }))
            }
            Profile::OpenShift => {
                let controller =
                    hostplane_profile_openshift::ControlPlanes::new(settings, environment.clone());
                controllers.add(PerNamespace(Only {
                    profile,
                    controller,
                    other,
                }))
            }
        };
        tokio::select! {
            ended = controllers.run(Some(namespace.into())) => return ended,
            _ = wanted.changed() => tracing::info!(profile = ?*wanted.borrow(), "the control plane has another profile"),
        }
    }
}

async fn may_list_jobs(namespace: Namespace<'_>) -> bool {
    loop {
        match namespace.fetch_all(kinds::JOB).await {
            Ok(_) => return true,
            Err(RequestError::Refused { code: 403, .. }) => return false,
            Err(error) => {
                tracing::warn!(
                    error = hostplane_runtime::describe(&error),
                    "cannot list Jobs; trying again"
                )
            }
        }
        tokio::time::sleep(Duration::from_secs(2)).await;
    }
}

/// A controller that leaves a control plane of the other profile alone, and asks for the other controller.
struct Only<C> {
    profile: Profile,
    controller: C,
    other: watch::Sender<Profile>,
}

impl<C: Controller> Controller for Only<C> {
    const NAME: &'static str = C::NAME;

    fn watches(&self) -> Vec<Watch> {
        self.controller.watches()
    }

    async fn reconcile(&self, namespace: Namespace<'_>) -> anyhow::Result<Option<Duration>> {
        match lifecycle::profile(namespace.list(kinds::CONTROL_PLANE)) {
            Some(profile) if profile != self.profile => {
                self.other.send_replace(profile);
                Ok(None)
            }
            _ => self.controller.reconcile(namespace).await,
        }
    }

    async fn may_rest(&self, namespace: Namespace<'_>, rested: Duration) -> bool {
        self.controller.may_rest(namespace, rested).await
    }
}
