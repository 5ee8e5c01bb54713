//! Which profile the controller has. The release decides, and each profile watches other kinds.

use std::sync::Arc;
use std::time::Duration;

use hostplane_control_plane::controller::lifecycle;
use hostplane_control_plane::{ControlPlanes, Settings};
use hostplane_engine::{Cluster, Controller, Controllers, Namespace, PerNamespace, Watch, kinds};
use hostplane_profile_kubernetes::Kubernetes;
use hostplane_profile_openshift::{Environment, OpenShift, aws};
use hostplane_release::Profile;
use tokio::sync::watch;

use crate::forbidden::{self, Forbidden};

/// Ends only with an error.
pub async fn follow(
    cluster: &Cluster,
    namespace: &str,
    settings: &Settings,
    environment: &Environment,
) -> anyhow::Result<()> {
    let place = cluster.namespace(namespace);
    // If this fails, the watch will say why, and try again.
    let present = place
        .fetch_all(kinds::CONTROL_PLANE)
        .await
        .unwrap_or_default();
    let (other, mut wanted) =
        watch::channel(lifecycle::profile(present).unwrap_or(Profile::Kubernetes));
    loop {
        let profile = *wanted.borrow_and_update();
        let is_forbidden = profile == Profile::OpenShift && !forbidden::has_rights(place).await;
        let mut controllers = Controllers::new(Arc::new(cluster.afresh()));
        if !is_forbidden {
            aws::add(&mut controllers, profile, settings, environment);
        }
        let (settings, other) = (settings.clone(), other.clone());
        match profile {
            Profile::Kubernetes => controllers.add(only(profile, Kubernetes(settings), other)),
            Profile::OpenShift if is_forbidden => {
                tracing::warn!("this operator may not list Jobs, which OpenShift needs");
                controllers.add(only(profile, Forbidden(settings), other))
            }
            Profile::OpenShift => {
                let openshift = OpenShift::new(settings, environment.clone());
                controllers.add(only(profile, openshift, other))
            }
        };
        tokio::select! {
            ended = controllers.run(Some(namespace.into())) => return ended,
            _ = wanted.changed() => tracing::info!(profile = ?*wanted.borrow(), "the control plane has another profile"),
            () = forbidden::until_granted(place), if is_forbidden => tracing::info!("this operator may now list Jobs"),
        }
    }
}

fn only<P>(
    profile: Profile,
    parts: P,
    other: watch::Sender<Profile>,
) -> PerNamespace<Only<ControlPlanes<P>>> {
    let controller = ControlPlanes(parts);
    PerNamespace(Only {
        profile,
        controller,
        other,
    })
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
